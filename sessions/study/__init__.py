"""The study folder: its protocol, roster, stimuli and texts."""
