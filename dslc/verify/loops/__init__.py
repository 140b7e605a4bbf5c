"""Finds inputs that a pass never finishes."""
