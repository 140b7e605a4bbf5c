"""Checks rules and facts, and adds their guards."""
