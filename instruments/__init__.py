"""The risk task, rating scales and demographics."""
