"""Encodes rules as formulas, and proves them or finds a model. Proofs trust this package."""
