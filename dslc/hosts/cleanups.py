"""`deadcode` and `cse` on a host. Both touch only the values that are declared and pure."""

from __future__ import annotations

from typing import Any

from dslc.hosts.editor import Editor
from dslc.ssa.ops import SELECTORS
from dslc.ssa.support import identical


def deadcode(editor: Editor) -> None:
    editor.erase_unused(list(editor.values()))


def cse(editor: Editor) -> None:
    """Within each block, let the first of equal values stand for the others."""
    host = editor.host
    seen: dict[tuple[Any, ...], list[Any]] = {}
    for value in editor.values():
        op = None if editor.is_erased(value) else host.op(value)
        if op is None or op in SELECTORS or op.effect:
            continue
        operands = list(map(id, host.operands(value)))
        if op.commutative:
            operands[:2] = sorted(operands[:2])
        payloads = None if op.opaque else host.payloads(value)
        key = op, id(host.block(value)), host.type(value), payloads, *operands
        alike = seen.setdefault(key, [])
        for first in alike:
            if (
                not editor.is_erased(first)
                and (payloads or identical(host.payloads(first), host.payloads(value)))
                and host.is_pure(value)
                and host.accepts(value, first)
            ):
                editor.apply(value, first)
                break
        else:
            alike.append(value)
