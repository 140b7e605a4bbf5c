"""Resolves names and checks types, from syntax trees to the model."""
