"""Checks single values: their ops, arity, payloads, types and kinds of flags.

Widths are exact between generic ops. Lowering drops truncations and extensions, so
where a machine is involved only the register class of an operand counts.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any

from dslc.diagnostics import operand_count
from dslc.errors import InvariantError, Panic
from dslc.ssa import ops
from dslc.ssa.analysis.memory import holds_memory
from dslc.ssa.check.signatures import (
    alike,
    choose_signature,
    fits,
    variable_types,
    widths_of,
)
from dslc.ssa.definition import Definition
from dslc.ssa.errors import Fault, explained
from dslc.ssa.ir import Block, Function, Node, Value
from dslc.ssa.kinds import Kind
from dslc.ssa.ops import SELECTORS, Arg, BlockRet, Copy, MakeResult, MakeTuple, Op, Phi
from dslc.ssa.payloads import Payload
from dslc.ssa.text.printer import format_node
from dslc.ssa.types import MEM, VOID, Type

_Registers = tuple[Kind, ...]
_Problem = tuple[str, str] | None  # a code and a message
_MAX_REMEMBERED_OPERANDS = 4


class TypeChecker:
    def __init__(self, definition: Definition, config: Any) -> None:
        self.definition, self.config = definition, config
        self.registers = definition.registers
        # Combinations of an op and types that passed, for exact and for lowered functions.
        self.passed: dict[bool, set[Hashable]] = {False: set(), True: set()}
        self.flag_users = {
            op
            for op in (*definition.ops.values(), *definition.blocks.values())
            if any(k.has_flags() for each in op.signatures for k in each.operands)
        }

    def check(self, func: Function) -> Iterator[Fault]:
        nodes: list[Any] = func.nodes()
        machine = self.definition.machine_ops if self.registers else frozenset()
        lowered = not machine.isdisjoint([node.op for node in nodes])
        passed = self.passed[lowered]
        returned = Counter([x for b in func.blocks if b.op is BlockRet for x in b.args])
        for node in nodes:
            op, args = node.op, node.args
            if op.generic:
                # Its payloads are judged by its widths, so the types come first.
                problem = self.check_arity(node) or self.check_types(node, (), func)
                if problem := problem or self.check_payloads(node):
                    yield Fault(problem[0], node, problem[1])
                continue
            if op.auxint or op.aux or node.auxint != 0 or node.aux is not None:
                if problem := self.check_payloads(node):
                    yield Fault(problem[0], node, problem[1])
                    continue
                selector = node.aux if op.signatures[0].aux else None
            else:
                selector = None
            key: Hashable
            if len(args) == 2:
                key = op, node.type, selector, args[0].type, args[1].type
            else:
                key = op, node.type, selector, *[arg.type for arg in args]
            if key in passed:
                continue
            if op is MakeResult and node.uses != returned[node]:
                yield Fault("type", node, "only Ret may use a MakeResult")
            loose = self.registers if lowered or op.survives else ()
            problem = self.check_arity(node) or self.check_types(node, loose, func)
            if problem:
                yield Fault(problem[0], node, problem[1])
            elif op not in _CONTEXTUAL and len(args) <= _MAX_REMEMBERED_OPERANDS:
                passed.add(key)

    def check_payloads(self, node: Node) -> _Problem:
        op = node.op
        if not _allowed(op.auxint, node.auxint, 0):
            return _wrong_payload(op, op.auxint, "auxint", node.auxint)
        if not _allowed(op.aux, node.aux, None):
            return _wrong_payload(op, op.aux, "aux", node.aux)
        widths = widths_of(node) if op.generic else {}
        try:
            if not op.valid or op.valid(node.auxint, node.aux, self.config, **widths):
                return None
        except Exception as error:
            failure = explained(error, format_node(node))
            if not isinstance(failure, Panic | InvariantError):
                raise failure from error
        return "requires", f"`{format_node(node)}` breaks what {op} requires"

    def check_arity(self, node: Node) -> _Problem:
        op, given = node.op, len(node.args)
        known = (
            self.definition.blocks if isinstance(node, Block) else self.definition.ops
        )
        if known.get(op.name) is not op:
            return "unknown-op", f"{op} is not of the target {self.definition.name}"
        most = len(op.signatures[0].operands)
        least = most - (op.optional or op.variadic)
        if least <= given and (given <= most or (op.variadic and not op.optional)):
            return None
        return (
            "arity",
            f"{op} takes {operand_count(least, op.variadic, op.optional)}, not {given}",
        )

    def check_types(self, node: Node, loose: _Registers, func: Function) -> _Problem:
        op = node.op
        signature = op.signatures[choose_signature(node)]
        if signature.aux and not signature.aux.holds(node.aux):
            return "type", f"{op} cannot be of the type {node.aux}"
        kinds = signature.operand_kinds(len(node.args))
        for kind, arg in zip(kinds, node.args, strict=True):
            if not fits(kind, arg.type, loose):
                return "type", f"{op} needs {kind}, but {arg} is {arg.type}"
        first: dict[str, Type] = {}
        for variable, of in variable_types(node, signature) if op.generic else ():
            if not alike(first.setdefault(variable, of), of, ()):
                return (
                    "type",
                    f"{op} needs one width, but has {first[variable]} and {of}",
                )
        if isinstance(node, Block):
            if op is BlockRet and node.args[0].op is not MakeResult:
                return "type", f"Ret needs a MakeResult, but {node.args[0]} is not one"
            return None
        if MEM in node.type.parts[:-1]:
            return "type", "memory must be the last part of a tuple"
        if not signature.result.holds(node.type):
            return "type", f"{op} gives {signature.result} here, not {node.type}"
        if op in ops.STRUCTURAL and (message := _check_structural(node, loose, func)):
            return "type", message
        return None

    def check_flags(self, func: Function) -> Iterator[Fault]:
        """Follow each use of flags back, through phis and tuples, to all their definitions."""
        # The user, what it needs, a value, and which part of that value's tuples is meant.
        pending: list[tuple[Node, Kind, Value, tuple[int, ...]]] = []
        for node in func.nodes() if self.flag_users else ():
            if node.op in self.flag_users:
                signature = node.op.signatures[choose_signature(node)]
                kinds = signature.operand_kinds(len(node.args))
                for kind, arg in zip(kinds, node.args, strict=True):
                    if kind.has_flags():
                        pending.append((node, kind, arg, ()))
        seen = set()
        for user, needed, value, path in pending:
            if (key := (needed.name, value, path)) in seen:
                continue
            seen.add(key)
            op = value.op
            if op is Phi or op is Copy:
                pending += [(user, needed, arg, path) for arg in value.args]
            elif op in SELECTORS:
                pending.append((user, needed, value.args[0], (value.selected(), *path)))
            elif op is MakeTuple and path:
                pending.append((user, needed, value.args[path[0]], path[1:]))
            else:
                given = op.signatures[choose_signature(value)].result
                for part in path:
                    given = given.parts[part] if given.parts else given
                if not needed.accepts(given):
                    message = f"{user.op} needs {needed}, but {value} gives {given}"
                    yield Fault("flags", user, message)


# More than their types decides whether these are right.
_CONTEXTUAL = frozenset({Arg, ops.SelectN, MakeResult, BlockRet})


def _check_structural(value: Value, loose: _Registers, func: Function) -> str | None:
    op, of, args = value.op, value.type, value.args
    if op is Arg:
        if not 0 <= value.auxint < len(func.params):
            return f"the header has no parameter number {value.auxint}"
        if holds_memory(value):
            return "memory is no argument: it starts with InitMem"
        declared = func.params[value.auxint]
        if not alike(of, declared, ()):
            return f"parameter {value.auxint} is {declared}, not {of}"
    elif op is Phi or op is Copy:
        for arg in args:
            if not alike(of, arg.type, loose):
                return f"a {op} of {of} cannot take {arg}, which is {arg.type}"
    elif op in SELECTORS:
        parts, at = args[0].type.parts, value.selected()
        if not 0 <= at < len(parts):
            return f"{args[0]} is {args[0].type}, which has no part {at}"
        if not alike(of, parts[at], loose):
            return f"part {at} of {args[0]} is {parts[at]}, not {of}"
    elif op is MakeTuple or op is MakeResult:
        parts = of.parts or (() if of is VOID else (of,))
        if op is MakeTuple and not of.parts:
            return f"MakeTuple gives a tuple, not {of}"
        if not _all_alike(parts, tuple([arg.type for arg in args]), loose):
            return f"its type is {of}, but its operands are {_types(args)}"
        results = parts[:-1] if parts[-1:] == (MEM,) else parts
        if op is MakeResult and not _all_alike(results, func.results, ()):
            declared_results = ", ".join(map(str, func.results))
            return f"the header's results are ({declared_results}), not {of}"
    return None


def _all_alike(a: tuple[Type, ...], b: tuple[Type, ...], loose: _Registers) -> bool:
    return a == b or (
        len(a) == len(b) and all(alike(*pair, loose) for pair in zip(a, b, strict=True))
    )


def _types(values: tuple[Value, ...]) -> str:
    return ",".join([value.type.name for value in values]) or "none"


def _allowed(payload: Payload | None, value: Any, omitted: int | None) -> bool:
    if payload and payload.holds(value):
        return True
    is_omitted = value is None if omitted is None else value == omitted
    return is_omitted and (payload is None or payload.optional)


def _wrong_payload(op: Op, payload: Payload | None, slot: str, value: Any) -> _Problem:
    if payload is None:
        return "aux", f"{op} takes no {slot}, but has {value!r}"
    return "aux", f"the {slot} of {op} must be {payload.description}, not {value!r}"
