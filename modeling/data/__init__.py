"""The dataset, and the ways in and out of it."""
