"""Builds and reads corpora: real Go functions as generic SSA, with Go's own costs."""
