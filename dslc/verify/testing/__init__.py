"""Tests the rules that cannot be proved, on a host that can run them."""
