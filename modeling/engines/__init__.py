"""The two ways to sample a posterior: compiled NumPy under nutpie, and Stan."""
