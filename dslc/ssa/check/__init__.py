"""Checks that a function is well-formed."""
