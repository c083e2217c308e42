"""Finds and replaces e-mail addresses, phone numbers and IP addresses."""
