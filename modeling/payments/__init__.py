"""Paying participants: what is owed, the bank file, and the record that stops a second payment."""
