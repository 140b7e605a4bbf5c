"""Typed rules to decision trees, and the plain matcher that they must agree with."""
