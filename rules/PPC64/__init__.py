"""The PPC64 target's rules, and the extern that they call."""
