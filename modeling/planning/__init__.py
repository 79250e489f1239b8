"""Simulated studies: trying a design before paying for it."""
