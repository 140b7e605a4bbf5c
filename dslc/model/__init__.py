"""Trees to typed rules: names, types and static checks."""
