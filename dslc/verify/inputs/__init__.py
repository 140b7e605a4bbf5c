"""Finds real functions on which a rule fires."""
