"""Whole jobs: files in, a results folder out. One module for each command."""
