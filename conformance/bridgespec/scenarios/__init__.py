"""Scenarios: their format, their files, and recordings turned into them."""
