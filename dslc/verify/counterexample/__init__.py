"""Turns a model into a small counterexample, in the author's names."""
