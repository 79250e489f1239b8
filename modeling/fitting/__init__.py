"""Fitting a hierarchical model to a study."""
