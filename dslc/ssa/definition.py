"""A target as its generated package defines it, before options are chosen."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dslc.diagnostics import suggest
from dslc.errors import DslcError
from dslc.ssa import kinds, ops, types
from dslc.ssa.kinds import Kind
from dslc.ssa.meanings import Evaluator
from dslc.ssa.ops import Op
from dslc.ssa.ruleset import RuleSet
from dslc.ssa.text.lexing import split_commas
from dslc.ssa.types import Type

if TYPE_CHECKING:
    from dslc.ssa.target import Target

# Gives the namespace of "ops", "meanings" or a pass's module, and loads it if need be.
Modules = Callable[[str], Mapping[str, Any]]
Options = Mapping[str, tuple[Any, Sequence[Any]]]  # the default, and the legal values
MAX_TYPE_NESTING = 32


class Definition:
    """A target's ops, types and passes. Each table includes the base's, and is lazy."""

    def __init__(
        self,
        name: str,
        modules: Modules,
        base: Definition | None,
        options: Options,
        passes: Mapping[str, str],
        pipeline: Sequence[str],
        make_target: Callable[[Definition, dict[str, Any]], Target],
    ) -> None:
        self.name = name
        self.modules = modules
        self.lineage: tuple[Definition, ...] = (*(base.lineage if base else ()), self)
        self.options: Options = {**(base.options if base else {}), **options}
        # For each pass, the target that declares it and the name of its module.
        self.passes: dict[str, tuple[Definition, str]] = {**base.passes} if base else {}
        self.passes |= {each: (self, module) for each, module in passes.items()}
        self.pipeline = tuple(pipeline)
        # The parser's cache: `Op <type> [auxint] {aux}`, and what it reads as.
        self.parsed_heads: dict[str, tuple[Op, Type, Any, Any]] = {}
        self._make_target = make_target
        self._targets: dict[tuple[Any, ...], Target] = {}

    def load(self, **options: Any) -> Target:
        """Return the target with these options. A value may be given as its text."""
        chosen = {name: default for name, (default, _) in self.options.items()}
        chosen |= {name: self._option(name, value) for name, value in options.items()}
        key = tuple(chosen.values())
        if key not in self._targets:
            self._targets[key] = self._make_target(self, chosen)
        return self._targets[key]

    def rules(self, name: str) -> RuleSet:
        owner, module = self.passes[name]
        rules: RuleSet = owner.modules(module)["RULES"]
        return rules

    @cached_property
    def ops(self) -> dict[str, Op]:
        return {op.name: op for op in self._declared(Op) if op.successors is None}

    @cached_property
    def blocks(self) -> dict[str, Op]:
        return {op.name: op for op in self._declared(Op) if op.successors is not None}

    @cached_property
    def types(self) -> dict[str, Type]:
        held = [of for kind in self._declared(Kind) for of in kind.types]
        if any(op.generic for op in self._declared(Op)):
            held += kinds.any_integer("").types
        return types.BASIC | {of.name: of for of in (*held, *self._declared(Type))}

    @cached_property
    def has_poison(self) -> bool:
        return any(op.poisons for op in self._declared(Op))

    @cached_property
    def registers(self) -> tuple[Kind, ...]:
        return tuple({kind: 0 for kind in self._declared(Kind) if kind.register})

    @cached_property
    def types_matter(self) -> bool:
        """Whether a sign, or a width within a register, decides what some op means."""
        if self.registers and any(op.sized for op in self._declared(Op)):
            return True
        with_choices = (op for op in self._declared(Op) if len(op.signatures) > 1)
        signatures = (each for op in with_choices for each in op.signatures)
        return any(k.reads_sign() for s in signatures for k in (*s.operands, s.result))

    @cached_property
    def machine_ops(self) -> frozenset[Op]:
        """The ops and blocks declared since the first register class, or else its own."""
        first = next((each for each in self.lineage if each.registers), self)
        above = first.lineage[-2]._declared(Op) if first.lineage[1:] else ops.STRUCTURAL
        return frozenset(self._declared(Op)).difference(above)

    @cached_property
    def evaluators(self) -> dict[tuple[Op, int], Evaluator]:
        tables = (each.modules("meanings")["MEANINGS"] for each in self.lineage)
        return {key: run for table in tables for key, run in table.evaluators.items()}

    def type_named(self, name: str, _depth: int = 0) -> Type:
        """Read `int64` or `int64,mem`. A ValueError's message says how to mend it."""
        if known := self.types.get(name):
            return known
        if _depth > MAX_TYPE_NESTING:
            raise ValueError(f"tuples nest at most {MAX_TYPE_NESTING} deep")
        parts = split_commas(name)
        if len(parts) > 1:
            return types.tuple_of(*[self.type_named(p, _depth + 1) for p in parts])
        name = name.strip()
        if name[:1] + name[-1:] == "()":
            return self.type_named(name[1:-1], _depth + 1)
        if name not in self.types:
            raise ValueError(suggest(name, self.types, "expected a type"))
        return self.types[name]

    def _declared(self, cls: type[Any]) -> list[Any]:
        found: list[Any] = list(ops.STRUCTURAL)
        for each in self.lineage:
            found += each.modules("ops").values()
        return [item for item in found if isinstance(item, cls)]

    def _option(self, name: str, value: Any) -> Any:
        if name not in self.options:
            known = f"it has {', '.join(self.options) or 'none'}"
            hint = suggest(name, self.options, known)
            raise DslcError(f"{self.name} has no option `{name}`; {hint}")
        default, legal = self.options[name]
        if isinstance(default, bool):
            legal = legal or (False, True)
        for each in legal:
            if str(value) in (str(each), _spelled(each)):
                return each
        if legal:
            expected = f"one of {', '.join(map(_spelled, legal))}"
        else:
            try:
                return type(default)(str(value))
            except ValueError:
                expected = f"like {default}"
        raise DslcError(f"option `{name}` of {self.name} is {expected}, not `{value}`")


def _spelled(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
