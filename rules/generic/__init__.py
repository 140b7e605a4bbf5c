"""The generic target's rules, and the Python behind their externs."""
