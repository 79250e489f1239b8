"""Several PCs: seating, copying, settling and the monitor."""
