"""Event markers for EEG and eye tracking, and the record of when each event happened."""
