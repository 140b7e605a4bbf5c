"""Reads a Go source tree: its op tables, its configurations and its helpers."""
