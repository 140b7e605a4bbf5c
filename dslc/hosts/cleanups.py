"""`deadcode` and `cse` on a host. Both touch only the values that are declared and pure."""

from __future__ import annotations

from typing import Any

from dslc.hosts.editor import Editor
from dslc.ssa.support import identical


def deadcode(editor: Editor) -> bool:
    """Return whether anything changed, as `cse` does."""
    unused = editor.unused()
    editor.erase_unused(unused.copy())
    return any(map(editor.is_erased, unused))


def cse(editor: Editor) -> bool:
    """Within each block, let the first of equal values stand for the others."""
    host, changed = editor.host, False
    seen: dict[tuple[Any, ...], list[Any]] = {}
    for value, key in editor.keyed():
        alike = seen.setdefault(key, [])
        for first in alike:
            if (
                not editor.is_erased(first)
                and (
                    not key[0].opaque
                    or identical(host.payloads(first), host.payloads(value))
                )
                and host.is_pure(value)
                and host.accepts(value, first)
            ):
                editor.apply(value, first)
                changed = True
                break
        else:
            alike.append(value)
    return changed
