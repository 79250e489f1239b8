"""The Horizon task of Wilson and colleagues (2014)."""
