"""The same study in a participant's browser."""
