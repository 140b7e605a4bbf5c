"""Checks what `.ops` files declare."""
