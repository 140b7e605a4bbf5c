"""`verify --since`: judges only what has changed since a git revision."""
