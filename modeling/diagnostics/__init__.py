"""Model-free measures and tests."""
