"""The analysis of the Horizon task."""
