"""Ways to decide formulas that z3 alone finds too hard."""
