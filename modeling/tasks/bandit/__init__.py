"""The analysis of the many-armed bandit."""
