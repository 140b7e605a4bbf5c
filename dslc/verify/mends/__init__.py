"""Searches for the small change that makes a refuted rule right."""
