"""Everything that happens to data after a session."""
