"""The clean-ups that every target has."""
