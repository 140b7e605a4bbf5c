"""Typed rules and declarations: the data that every other part shares."""
