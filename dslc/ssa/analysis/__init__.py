"""Block order, dominators and states of memory."""
