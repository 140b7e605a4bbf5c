"""Terms, theories and the solver. Proofs trust this package."""
