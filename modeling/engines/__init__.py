"""The two ways to sample a posterior: our own sampler on compiled NumPy, and Stan."""
