"""Participants' bank details, from their entry to their sealed files."""
