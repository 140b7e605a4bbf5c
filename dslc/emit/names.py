"""Python names for a user's names, and the imports that a module turns out to need.

Each sort of name has a form of its own, so that none can collide with another, with a
keyword, or with the names that generated code uses for itself.
"""

from __future__ import annotations

import keyword
import re
from collections import defaultdict
from collections.abc import Container, Mapping, Set
from functools import cache
from itertools import chain, count

from dslc.check.scope import Scope
from dslc.emit.layout import LINE_LENGTH
from dslc.model.declarations import Helper, OpDecl
from dslc.model.types import RecordType
from dslc.ssa import arith
from dslc.ssa.kinds import Kind

_RESERVED = frozenset(
    {*keyword.kwlist, *vars(arith), "blame", "extern", "find_home", "types", "kinds"}
    | {"payloads", "bool", "int", "len", "min", "max", "config", "depth", "auxint", "aux"}
    | {"v", "b", "Op", "Signature", "RuleSet", "Meanings", "RULES", "MEANINGS", "namedtuple"}
    | {"dominates", "identical", "rule", "error", "fact", "Exception", "NotImplemented"}
    | {"HOST", "BASE_HOST", "NO_OP", "Connection", "Form", "New", "remembered", "getattr"}
    | {"new_record"}
    | {"all", "any", "tuple", "poison", "is_poison", "Poisoned"}
)  # fmt: skip
_GENERATED = re.compile(
    r"(v|new|home|part)\d[\d_]*|(rewrite|eval|kind)_.*|(Block|Record).*|_.*|.*(_|_fn|_var|_op)"
    r"|.*_with_.*|(width|poison|attributes|aux|auxint|name|info)_of_.*"
)


def _ascii(name: str) -> str:
    """Python would fold some distinct letters together."""
    return (
        name
        if name.isascii()
        else re.sub(r"[^ -~]", lambda c: f"_u{ord(c[0]):x}", name)
    )


def _is_plain(name: str) -> bool:
    return name not in _RESERVED and not _GENERATED.fullmatch(name)


@cache
def op_name(name: str, is_block: bool = False) -> str:
    if "." in name:  # `_` is marked, so that `a.b_c` and `a_b.c` stay apart
        dotted = _ascii(name).replace("_", "_0").replace(".", "_")
        return f"{'Block' * is_block}{dotted}_op"
    name = _ascii(name)
    if is_block:
        return f"Block{name}"
    return name if name[0].isupper() and _is_plain(name) else f"{name}_"


@cache
def helper_name(symbol: str) -> str:
    name = _ascii(symbol)
    return name if name[0].islower() and _is_plain(name) else f"{name}_fn"


def module_name(pass_name: str) -> str:
    name = pass_name.replace("-", "_")
    return f"{name}_" if keyword.iskeyword(name) else name


def record_name(record: RecordType) -> str:
    return f"Record{_ascii(record.name)}"


def kind_name(kind: Kind) -> str:
    return f"kind_{_ascii(kind.name)}"


def field_name(name: str) -> str:
    name = _ascii(name)
    plain = not (keyword.iskeyword(name) or name.startswith(("_", "field_")))
    return name if plain else f"field_{name}"


@cache
def _local_name(name: str, is_helper: bool) -> str:
    if name[0] == "%" and "_of_" in name:
        return _ascii(name[1:])
    name = _ascii(name.replace("%", "_"))
    return (
        name
        if name[0].islower() and _is_plain(name) and not is_helper
        else f"{name}_var"
    )


@cache
def _lower_start(name: str) -> str:
    return re.sub("^[A-Z]+", lambda start: start[0].lower(), name)


def unused(name: str, taken: Container[str], start: int = 2) -> str:
    """`name`, with a number from `start` on if that is taken."""
    numbered = (f"{name}_{number}" for number in count(start))
    return next(each for each in chain([name], numbered) if each not in taken)


class Module:
    """Names things for one generated module, and notes what it must import."""

    def __init__(self, scope: Scope, tables: Mapping[str, str], host: str = "") -> None:
        """`tables` has the op-table module of each target that this one imports from."""
        self.scope = scope
        self.host = host  # empty for dslc's own IR
        self.helpers = set(scope.symbols)  # no variable may hide one
        self._tables = tables
        self._imports: defaultdict[str, set[str]] = defaultdict(set)

    def local(self, name: str) -> str:
        return _local_name(name, name in self.helpers)

    def fresh(self, hint: str, taken: Set[str]) -> str:
        """A variable for a value that the author did not name."""
        name = self.local(_lower_start(hint).replace(".", "_"))
        return unused(name, taken | self.helpers) if name in taken else name

    def use(self, module: str, name: str) -> str:
        self._imports[module].add(name)
        return name

    def runtime(self, name: str) -> str:
        return self.use("dslc.ssa.arith", name)

    def declared(self, target: str | None, name: str) -> str:
        return (
            self.use(table, name) if (table := self._tables.get(target or "")) else name
        )

    def op(self, op: OpDecl) -> str:
        name = op_name(op.name, op.is_block)
        return (
            self.declared(op.target, name)
            if op.target
            else self.use("dslc.ssa.ops", name)
        )

    def helper(self, helper: Helper) -> str:
        return self.declared(helper.target, helper_name(helper.symbol))

    def record(self, record: RecordType) -> str:
        return self.declared(record.target, record_name(record))

    def imports(self) -> list[str]:
        """The standard library, then dslc, then the neighbours."""
        modules = sorted(self._imports, key=lambda m: (m[0] == ".", "dslc" in m, m))
        return [_import(module, sorted(self._imports[module])) for module in modules]


def _import(module: str, names: list[str]) -> str:
    line = f"from {module} import {', '.join(names)}"
    if len(line) <= LINE_LENGTH:
        return line
    return "\n".join([f"from {module} import (", *(f"    {n}," for n in names), ")"])
