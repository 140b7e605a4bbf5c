"""Brings Go's helpers, constants and types into a scope, as rules come to name them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import product

from tree_sitter import Node

from dslc import limits
from dslc.check.declarations.helpers import unique_symbol
from dslc.check.expressions import builtins
from dslc.check.scope import Scope
from dslc.go.tree.expressions import UNIVERSE, Translator, Untranslatable, zero
from dslc.go.tree.package import Declared, Package
from dslc.go.tree.statements import Body
from dslc.go.tree.syntax import descendants, field, names, parts, text
from dslc.model import types
from dslc.model.declarations import Helper
from dslc.model.expressions import Call, Const, Expr, If, Var, children, traits, walk
from dslc.model.types import ExprType, RecordType
from dslc.syntax.mistake import Mistake

# Go's types that stand for types of dslc's, or of the model's.
_TYPES = {
    "*Value": "Value", "*Block": "Block", "*types.Type": "Type", "*Config": "Config",
    "*Func": "Function", "*big.Int": "bigint", "Sym": "Sym", "Op": "Op", "rune": "int32",
}  # fmt: skip


class Changed(Untranslatable):
    """A function that only a model could stand for, and that is not as the model found it."""


class Library:
    """`models` stand for what cannot be translated. `digests` say which code they describe."""

    def __init__(
        self,
        package: Package,
        scope: Scope,
        models: Mapping[str, tuple[Helper, ...]],
        digests: Mapping[str, list[str]],
    ) -> None:
        self.package, self.scope = package, scope
        self._models, self._digests = models, digests
        self._loaded: dict[tuple[str, str], Untranslatable | None] = {}
        self._types: dict[str, ExprType] = {}
        self._records: dict[Node, RecordType] = {}
        self.unpinned: set[str] = set()  # models in use, of functions with no digest

    def _once(self, space: str, name: str, load: Callable[[str], None]) -> None:
        if (space, name) not in self._loaded:
            self._loaded[space, name] = Untranslatable(f"`{name}` is recursive")
            try:
                load(name)
                self._loaded[space, name] = None
            except Untranslatable as failure:
                self._loaded[space, name] = failure
            except Mistake as mistake:
                self._loaded[space, name] = _failure(name, mistake)
            except RecursionError:
                self._loaded[space, name] = Untranslatable(f"`{name}` is too long")
        if found := self._loaded[space, name]:
            raise found.with_traceback(None)

    def load_function(self, name: str) -> None:
        if name in self.package.functions or name in self._models:
            self._once("function", name, self._load_callable)
        elif name not in ("min", "max"):
            self.scope.types[name] = self.named_type(name)

    def knows_member(self, name: str) -> bool:
        """Whether every Go tree has this field or method."""
        return name in builtins.VALUE_ATTRIBUTES or name in builtins.TYPE_METHODS

    def load_member(self, name: str, called: bool) -> None:
        if called and name not in builtins.TYPE_METHODS:
            self._once("function", name, self._load_callable)
        elif not called and name in self._models:
            self.scope.helpers.setdefault(name, self._models[name])

    def load_value(self, name: str) -> None:
        if name in self.package.constants and not name.startswith("Op"):
            self._once("constant", name, self._load_constant)
        elif not (name in self.scope.constants or self.scope.op_named(name)):
            raise Untranslatable(f"`{name}` has no model")

    def _load_callable(self, name: str) -> None:
        model, declared = self._models.get(name), self.package.callables(name)
        known = self._digests.get(name)
        if known and self.package.digest(name) in known:
            if not model:
                raise Untranslatable(f"`{name}` has no model that the solver can use")
            self.scope.helpers[name] = model
            return
        helpers, failure = [], Untranslatable(f"`{name}` has no model")
        for each in declared:
            try:
                helpers += list(self._translate(each))
            except (Untranslatable, Mistake) as error:
                failure = _failure(name, error)
        if len({tuple(p.type for p in h.params) for h in helpers}) < len(helpers):
            raise Untranslatable(f"several types have a method `{name}`")
        if model and not (helpers or known):
            self.unpinned.update([name] if name in self.package.functions else [])
            helpers = list(model)
        if not helpers and model:
            now = self.package.digest(name)
            raise Changed(
                f"`{name}` is not the code that its model describes (its digest is {now})"
            )
        if not helpers:
            raise failure
        self.scope.helpers[name] = tuple(helpers)

    def _translate(self, declared: Declared) -> Iterator[Helper]:
        """Yield a function once for each choice of its type parameters."""
        choices = {
            name: list(dict.fromkeys(self._members(field(parameter, "type"))))
            for parameter in parts(declared.node.child_by_field_name("type_parameters"))
            for name in names(parameter)
        }
        for choice in product(*choices.values()):
            yield self._instance(declared, dict(zip(choices, choice, strict=True)))

    def _members(self, constraint: Node) -> Iterator[ExprType]:
        for node in descendants(constraint):
            if node.type == "type_identifier":
                declared = self.package.types.get(text(node))
                inner = declared and field(declared.node, "type")
                if inner and inner.type == "interface_type":
                    yield from self._members(inner)
                else:
                    yield self.named_type(text(node))

    def _instance(self, declared: Declared, chosen: dict[str, ExprType]) -> Helper:
        file, node = declared
        outside = Translator(self, file, {}, chosen)

        def listed(*lists: Node) -> Iterator[tuple[str, ExprType]]:
            for each in (parameter for own in lists for parameter in parts(own)):
                if each.type.startswith("variadic"):
                    raise Untranslatable("it is variadic")
                of = outside.type(field(each, "type"))
                yield from ((name, of) for name in names(each) or ["_"])

        given = list(
            listed(*node.children_by_field_name("receiver"), field(node, "parameters"))
        )
        params = [Var(of, f"{name}_p{i}") for i, (name, of) in enumerate(given)]
        written, code = map(node.child_by_field_name, ("result", "body"))
        if not (written and code):
            raise Untranslatable("it has no result")
        is_list = written.type == "parameter_list"
        results = list(listed(written)) if is_list else [("_", outside.type(written))]
        of = types.tuple_of(*(t for _, t in results)) if results[1:] else results[0][1]
        named = {name: zero(t) for name, t in results if name != "_"}
        start = {name: p for (name, _), p in zip(given, params, strict=True)} | named
        body = Body(self, file, chosen, of, list(named)).translate(code, start)
        if _nesting(body) > limits.NESTING:
            raise Untranslatable(
                f"it makes more than {limits.NESTING} choices in a row"
            )
        called = [e.helper.call_depth for e in walk(body) if isinstance(e, Call)]
        name = names(node)[0]
        helper = Helper(
            name,
            unique_symbol(self.scope, f"go_{name}", tuple(chosen.values())),
            self.scope.target,
            tuple(params),
            Var(of, "%result"),
            requires=(),
            ensures=(),
            body=body,
            extern=None,
            depth=None,
            traits=_traits(body),
            origin=file.item(node),
            call_depth=1 + max(called, default=0),
        )
        self.scope.symbols[helper.symbol] = helper
        return helper

    def _load_constant(self, name: str) -> None:
        file, spec = self.package.constants[name]
        group = parts(spec.parent)
        place = group.index(spec)
        # A spec with no value repeats the last one that has.
        source = next(
            s
            for s in group[place::-1]
            if s.child_by_field_name("value") or s == group[0]
        )
        values = parts(source.child_by_field_name("value"))
        if len(values) != len(names(spec)):
            raise file.error(spec, "this constant has no value", "give it one")
        here = Translator(self, file, {"iota": Const(types.UNTYPED_INT, place)}, {})
        written = source.child_by_field_name("type")
        value = values[names(spec).index(name)]
        self.scope.constants[name] = here.expression(
            value, written and here.type(written)
        )

    def named_type(self, name: str) -> ExprType:
        """A type that is defined as a number is taken to be that number."""
        if name in _TYPES:
            return self.scope.types[_TYPES[name]]
        if name in self.package.types:
            self._once("type", name, self._load_type)
            return self._types[name]
        if name in UNIVERSE and name in types.NAMED:
            return types.NAMED[name]
        raise Untranslatable(f"`{name}` has no model")

    def _load_type(self, name: str) -> None:
        written = field(self.package.types[name].node, "type")
        if written.type == "struct_type":
            self._types[name] = self.record(name, written)
        elif written.type == "type_identifier":
            self._types[name] = self.named_type(text(written))
        else:
            raise Untranslatable(f"`{name}` has no model")

    def record(self, name: str, struct: Node) -> RecordType:
        if struct not in self._records:
            fields = {
                member: self.named_type(text(field(each, "type")))
                for each in parts(parts(struct)[0])
                for member in names(each)
            }
            while name in self.scope.types:
                name += "_"
            record = RecordType(name, self.scope.target, fields, None, False, ())
            self._records[struct] = self.scope.types[name] = record
        return self._records[struct]


def _failure(name: str, error: Untranslatable | Mistake) -> Untranslatable:
    """Say in which function a translation failed, unless that is said already."""
    if isinstance(error, Mistake):
        return Untranslatable(f"in `{name}`, {error.message}")
    return type(error)(re.sub("^it ", f"`{name}` ", str(error)))


def _traits(body: Expr) -> frozenset[str]:
    """A helper's `panic` stops the compiler, as breaking a `requires` does, and not the program."""
    return frozenset("requires" if each == "panic" else each for each in traits(body))


def _nesting(expr: Expr) -> int:
    return isinstance(expr, If) + max([0, *map(_nesting, children(expr))])
