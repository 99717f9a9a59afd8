"""Formats results as CSV files, a page and a terminal summary."""
