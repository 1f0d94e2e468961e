"""Predictors: the built-in models, and the adapters for functions and folders of maps."""
