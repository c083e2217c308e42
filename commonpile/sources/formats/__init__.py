"""Formats that several sources share, turned into clean text."""
