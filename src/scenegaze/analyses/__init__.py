"""Analyses: a study and predictors in, tidy tables out."""
