"""Text to trees: the grammar, alternation and printing."""
