"""Reads and prints functions, payloads and arguments."""
