"""The model families, and the hierarchy that they share."""
