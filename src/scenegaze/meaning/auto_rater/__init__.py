"""auto-meaning: a model that rates patches. Its ratings are model-labelled."""
