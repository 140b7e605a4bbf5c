"""Digests of all that a verdict depends on, and of nothing else. None of this needs z3."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import fields
from functools import cache
from hashlib import blake2b
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dslc.model.declarations import Helper, Instance, OpDecl
from dslc.model.expressions import Option, Var
from dslc.model.rules import Condition, Rule
from dslc.model.targets import TargetModel
from dslc.model.types import ExprType, RecordType
from dslc.prove.slots import slots_of
from dslc.ssa.kinds import Kind

# No verdict reads these.
_IGNORED = {
    OpDecl: {"asm", "origin", "default_type"},
    Instance: {"encodes"},
    Helper: {"origin", "symbol", "traits"},
    Rule: {"origin", "alternative", "match_text", "cond_text", "result_text"},
    Condition: {"text"},
}
_DECLARATIONS = (OpDecl, Helper, ExprType)
_IMPORT = re.compile(
    r"^\s*from dslc\.prove(?:\.(\w+) import| import (\([^)]*|.*))", re.M
)


def digest(*parts: str) -> str:
    return blake2b(
        "\0".join(parts).encode(errors="replace"), digest_size=16
    ).hexdigest()


@cache
def code_digest(module: str) -> str:
    """Of a module of this package, those that it imports from here, and z3's release."""
    here, texts = Path(__file__).parent, {}
    pending = [module]
    for name in pending:
        if name not in texts:
            texts[name] = (here / f"{name}.py").read_text(encoding="utf-8")
            for single, several in _IMPORT.findall(texts[name]):
                pending += [single] if single else re.findall(r"\w+", several)
    return digest(_solver_release(), *texts.values())


def _solver_release() -> str:
    """Names of z3's installed files: far quicker to get than its own version string."""
    spec = find_spec("z3")
    if not (spec and spec.origin):
        return ""
    package = Path(spec.origin).parent
    found = *package.parent.glob("z3_solver-*"), *package.glob("lib/*")
    return " ".join(sorted(path.name for path in found))


@cache
def _field_names(of: type) -> tuple[str, ...]:
    return tuple(f.name for f in fields(of) if f.name not in _IGNORED.get(of, ()))


class Fingerprints:
    """Digests rules and declarations of one target."""

    def __init__(self, target: TargetModel) -> None:
        self._target = target
        self._known: dict[Any, str] = {}
        slots = slots_of(target)
        self._registers = self._describe(tuple(slots.registers))
        self._kinds = digest(self._describe(tuple(slots.all)))

    def of(self, *things: Any) -> str:
        """Digest any parts of the typed model, with all that they use."""
        return digest(self._registers, *map(self._describe, things))

    def with_every_kind(self, *things: Any) -> str:
        """As `of`, for a claim about values of any kind that the target has."""
        return self.of(self._kinds, *things)

    def _describe(self, thing: Any) -> str:
        kind = type(thing)
        if kind is tuple:
            return f"[{','.join(map(self._describe, thing))}]"
        if kind is Var:
            return f"{thing.name}:{self._describe(thing.type)}"
        if isinstance(thing, _DECLARATIONS):
            if thing not in self._known:
                self._known[thing] = self._declaration(thing)
            return self._known[thing]
        if kind is Option:
            option = self._target.scope.options[thing.name]
            return self._describe((option.name, option.values, option.default))
        if kind is Kind:
            held = sorted(map(repr, thing.types))
            return self._describe((thing.name, *held, *thing[2:]))
        if hasattr(kind, "__dataclass_fields__"):
            return self._fields(thing)
        return repr(sorted(thing) if kind is frozenset else thing)

    def _fields(self, thing: Any) -> str:
        kind: type = type(thing)
        parts: Iterable[Any] = (getattr(thing, name) for name in _field_names(kind))
        return f"{kind.__name__}({','.join(map(self._describe, parts))})"

    def _declaration(self, thing: OpDecl | Helper | ExprType) -> str:
        if isinstance(thing, RecordType):
            parts = (
                thing.name,
                tuple(thing.fields.items()),
                thing.base,
                thing.invariants,
            )
            return digest(self._describe(parts))
        if isinstance(thing, OpDecl) and thing.target is None:
            # A structural op takes values of any kind.
            return digest(thing.name, self._kinds)
        return digest(self._fields(thing))[:16]
