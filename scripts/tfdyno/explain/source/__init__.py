"""Fixes that are made in the user's source, and measured by running the whole script with them.

Each is a function of the script's first run. It raises `Skipped` with why it does not apply.
"""
