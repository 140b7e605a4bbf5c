"""Runs a rule set over a function."""
