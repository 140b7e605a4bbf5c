"""Reads which machines and passes run a rule file, and declares them as options."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator

from tree_sitter import Node

from dslc.diagnostics import Source
from dslc.errors import DslcError
from dslc.go.tree.package import Declared, Package
from dslc.go.tree.syntax import descendants, field, literal, parts, text

_SETTING = re.compile(r"c\.(\w+) = (.+)", re.DOTALL)


def configuration(package: Package, arch: str, stem: str) -> Source:
    """Declares `config.arch`, the fields that follow from it, and the name of the pass."""
    if not (found := package.functions.get("NewConfig")):
        raise DslcError(f"no Go file in {package.folder} declares `NewConfig`")
    every, fixed = _machines(found[0])
    own = {m: s for m, s in every.items() if f"rewriteValue{arch}" in s.values()}
    machines = own or every
    lines = [_option("arch", list(machines)), _option("phase", _passes(package, stem))]
    for name in fixed:
        values = {machine: each.get(name) for machine, each in machines.items()}
        is_flag = not {"true", "false"}.isdisjoint(s.get(name) for s in every.values())
        where = defaultdict(list)
        for machine, value in values.items():
            where[value or ("false" if is_flag else "0")].append(machine)
        *others, last = where
        tests = (" || ".join(f'config.arch == "{m}"' for m in where[v]) for v in others)
        choices = (f"if {t} then {v} else " for t, v in zip(tests, others, strict=True))
        of = "bool" if is_flag else "int64"
        lines.append(f"const config.{name} {of} = {''.join(choices)}{last}")
    return Source("Go's NewConfig", "\n".join(lines))


def _option(name: str, values: list[str]) -> str:
    quoted = list(map(json.dumps, values))
    return f"option {name} string in {', '.join(quoted)} = {quoted[0]}"


def _machines(function: Declared) -> tuple[dict[str, dict[str, str]], list[str]]:
    """What each case of the switch sets; and the fields that get only plain constants there."""
    body = parts(field(function.node, "body"))
    switches = [s for s in body if s.type == "expression_switch_statement"]
    cases = [c for s in switches[:1] for c in parts(s) if c.type == "expression_case"]
    if not cases:
        hint = "dslc reads the architectures from its `switch`"
        raise function.file.error(function.node, "this lists no architecture", hint)
    machines: dict[str, dict[str, str]] = {}
    plain: set[Node] = set()
    settings: dict[str, str] = {}
    for case in reversed(cases):
        statements = parts(case)[1:]
        falls = statements and statements[-1].type == "fallthrough_statement"
        own = {s: found for s in statements if (found := _SETTING.fullmatch(text(s)))}
        plain |= {s for s, m in own.items() if re.fullmatch(r"true|false|\d+", m[2])}
        settings = {m[1]: m[2] for m in own.values()} | (settings if falls else {})
        machines = (
            dict.fromkeys(map(literal, parts(parts(case)[0])), settings) | machines
        )
    assignments = (
        (found[1], node in plain)
        for node in descendants(function.node)
        if node.type == "assignment_statement" and (found := _SETTING.match(text(node)))
    )
    fixed: dict[str, bool] = {}
    for name, is_plain in assignments:
        fixed[name] = is_plain and fixed.get(name, True)
    return machines, [name for name in fixed if fixed[name]]


def _passes(package: Package, stem: str) -> list[str]:
    """The names of the passes that apply the file. If none is seen to, of all."""
    entries = list(_pass_entries(package))
    own = [
        name
        for name, function in entries
        if any(
            f"rewriteValue{stem}," in text(d.node) for d in package.callables(function)
        )
    ]
    return own or [name for name, _ in entries] or [stem]


def _pass_entries(package: Package) -> Iterator[tuple[str, str]]:
    if declared := package.variables.get("passes"):
        yield from re.findall(r'name: "([^"\\]+)", fn: (\w+)', text(declared.node))
