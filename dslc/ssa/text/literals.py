"""Reads the Python literals that opaque payloads are written as."""

from __future__ import annotations

import ast
from typing import Any


class _NonFinite(ast.NodeTransformer):
    """`repr` writes these floats as names, which `literal_eval` refuses."""

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(float(node.id)) if node.id in ("inf", "nan") else node


def read_literal(text: str) -> Any:
    """Raise ValueError unless `text` is a literal. Nothing in it is run."""
    try:
        tree = ast.parse(text, mode="eval")
        return ast.literal_eval(_NonFinite().visit(tree))
    except (
        SyntaxError,
        TypeError,
        MemoryError,
        RecursionError,
        OverflowError,
    ) as error:
        raise ValueError(text) from error
