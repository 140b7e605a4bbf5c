"""Tactics for formulas that z3 alone finds too hard."""
