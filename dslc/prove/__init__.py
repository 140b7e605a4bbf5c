"""Proofs of rules: the SMT encoding, tactics, verdicts and their cache."""
