"""Finds rules that would make given functions cheaper."""
