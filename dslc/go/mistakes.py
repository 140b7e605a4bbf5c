"""Checks a rule against Go's own tables and names, whether or not those have a model."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeAlias

from dslc.check.rules.nodes import is_ellipsis, is_name
from dslc.diagnostics import count, suggest
from dslc.go.library import Changed, Library
from dslc.go.ops import Ops
from dslc.go.tree.expressions import UNIVERSE, Untranslatable
from dslc.go.tree.package import parameter_count
from dslc.go.tree.tables import Class, GoOp
from dslc.ssa import kinds
from dslc.ssa.kinds import Kind
from dslc.syntax import tree
from dslc.syntax.mistake import Mistake

_Argument: TypeAlias = tree.Node | tree.Expr
_PREDEFINED = frozenset({"v", "b", "config", "typ", "fe", "_", "___", "..."})
_CLASSES: dict[str, Class] = {
    "int": "an integer", "bool": "an integer", "ptr": "an integer", "float": "a float",
    "flags": "flags", "mem": "memory",
}  # fmt: skip


def class_of(choices: Iterable[Kind]) -> Class:
    """The class of a value of one of these kinds, if they agree."""
    found: set[Class] = set()
    for kind in choices:
        found |= {_CLASSES.get(of.category) for of in kind.types}
        found |= {None} if kind is kinds.ANY else {"a tuple"} if kind.parts else set()
    return found.pop() if len(found) == 1 else None


class Survey:
    """Raises the first `Mistake` in a rule. It loads what the rule names, and notes what has no model."""

    def __init__(self, rule: tree.Rule, ops: Ops, library: Library) -> None:
        self._ops, self._library, self._package = ops, library, library.package
        self.missing: dict[str, str] = {}  # with the reason, if there is more to say
        self.changed: dict[str, None] = {}  # why models no longer fit
        self.meaningless: list[GoOp] = []
        self._classes: dict[str, Class] = {}
        self._code: list[tree.Expr] = [*filter(None, (rule.condition, rule.block))]
        if not isinstance(rule.pattern, tree.Node):
            return
        self._is_block = rule.pattern.op.text in ops.blocks
        self._moved = bool(rule.block)
        matched = self._node(rule.pattern, is_new=False, is_root=True)
        result = (
            rule.result.value
            if isinstance(rule.result, tree.Attribute)
            else rule.result
        )
        role = f"the `{rule.pattern.op.text}` that it replaces is"
        self._argument(result, matched, role, is_new=True, is_root=True)
        for code in self._code:
            self._expression(code)

    def _op(self, name: tree.Name, is_root: bool) -> GoOp:
        known = self._ops.blocks if is_root and self._is_block else self._ops.values
        if name.text not in known:
            what = "block kind" if known is self._ops.blocks else "op"
            message = (
                f"Go's {self._library.scope.target} has no {what} named `{name.text}`"
            )
            hint = suggest(name.text, known, "add it to the table in _gen")
            raise Mistake("unknown-op", name.span, message, hint)
        return known[name.text]

    def _node(self, node: tree.Node, is_new: bool, is_root: bool) -> Class:
        op = self._op(node.op, is_root)
        if not (declared := self._ops.declared(op)):
            self.missing[op.name] = self._ops.misfits.get(op.name, "")
            self.meaningless.append(op)
            self.changed |= dict.fromkeys(filter(None, [self.missing[op.name]]))
        attributes = [item for item in node.items if isinstance(item, tree.Attribute)]
        for span, kind, value in attributes:
            if kind != "type" and not getattr(op, kind):
                message = f"`{op.name}` has no {kind}"
                raise Mistake("aux-unexpected", span, message, "remove this")
            if isinstance(value, tree.Name) and not (
                is_new or self._is_global(value.text)
            ):
                self._classes.setdefault(value.text, None)
            else:
                self._code.append(value)
        is_typed = op.default_type or any(each.kind == "type" for each in attributes)
        if is_new and not is_typed and (self._moved or not is_root):
            message = f"this new `{op.name}` has no type"
            raise Mistake(
                "untyped", node.op.span, message, "give it one, as in <v.Type>"
            )
        args = [item for item in node.items if not isinstance(item, tree.Attribute)]
        if not is_ellipsis(node):
            self._check_arity(node, op, args, is_root)
        operands, result = op.operands, op.result
        if declared:
            every = zip(*(i.operands for i in declared.instances), strict=True)
            operands = tuple(class_of(slot.kind for slot in each) for each in every)
            result = class_of(i.result.kind for i in declared.instances)
        if node.name:
            self._classes[node.name.text] = result
        for i, arg in enumerate(args):
            wanted = operands[i] if op.arity and i < len(operands) else None
            self._argument(arg, wanted, f"`{op.name}` takes", is_new, is_root=False)
        return result

    def _check_arity(
        self, node: tree.Node, op: GoOp, args: list[_Argument], is_root: bool
    ) -> None:
        may_have_more = is_root and self._is_block  # its successors
        if (
            op.arity is None
            or len(args) == op.arity
            or (may_have_more and len(args) > op.arity)
        ):
            return
        message = f"`{op.name}` takes {count(op.arity, 'operand')}, but has {len(args)}"
        raise Mistake("arity", node.op.span, message, "add or remove operands")

    def _argument(
        self, arg: _Argument, wanted: Class, role: str, is_new: bool, is_root: bool
    ) -> None:
        given: Class = None
        if isinstance(arg, tree.Node):
            given = self._node(arg, is_new, is_root)
        elif is_new or not isinstance(arg, tree.Name):
            self._code.append(arg)
            given = self._classes.get(arg.text) if isinstance(arg, tree.Name) else None
        elif not is_name(arg, "_"):
            given = self._classes[arg.text] = self._classes.get(arg.text) or wanted
        if given and wanted and given != wanted:
            span = arg.op.span if isinstance(arg, tree.Node) else arg.span
            message = f"this is {given}, but {role} {wanted}"
            raise Mistake("width", span, message, "use another op")

    # Expressions

    def _is_op(self, name: str) -> bool:
        prefixes = "Op", f"Op{self._library.scope.target}"
        bare = (name.removeprefix(p) for p in prefixes if name.startswith(p))
        return any(each in self._ops.values for each in bare)

    def _is_block_kind(self, name: str) -> bool:
        bare = name.removeprefix("Block").removeprefix(self._library.scope.target)
        return name.startswith("Block") and bare in self._ops.blocks

    def _is_global(self, name: str) -> bool:
        return name in ("true", "false", "nil") or self._is_op(name)

    def _is_local(self, name: str) -> bool:
        return name in self._classes or name in _PREDEFINED

    def _load(self, name: str, load: Callable[[], None]) -> None:
        try:
            load()
        except Untranslatable as failure:
            self.missing[name] = str(failure)
            if isinstance(failure, Changed):
                self.changed[str(failure)] = None

    def _expression(self, expr: tree.Expr, args: int | None = None) -> None:
        """`args` is how many it is called with, if it is."""
        match expr:
            case tree.Call():
                self._expression(expr.function, len(expr.args))
                for arg in expr.args:
                    self._expression(arg)
            case tree.Name():
                self._name(expr, args)
            case tree.Select():
                self._select(expr, args)
            case tree.Composite() | tree.Assertion():
                self.missing[tree.dotted(expr.type) or "a type assertion"] = ""
            case tree.If() | tree.Let():
                raise Mistake("syntax", expr.span, "this is not Go", "write a helper")
            case _:
                for child in tree.children(expr):
                    self._expression(child)

    def _name(self, written: tree.Name, args: int | None) -> None:
        (span, name), library = written, self._library
        if args is None and self._is_local(name):
            return
        is_generated = self._is_op(name) or self._is_block_kind(name)
        if not (name in UNIVERSE or self._package.declares(name) or is_generated):
            if args is None:
                hint = suggest(name, [*self._classes, *self._package.constants])
                raise Mistake("unbound", span, f"nothing is named `{name}`", hint)
            hint = suggest(name, self._package.functions)
            raise Mistake(
                "unknown-helper", span, f"Go has no helper named `{name}`", hint
            )
        if args is None:
            return self._load(name, lambda: library.load_value(name))
        for declared in self._package.functions.get(name, ())[:1]:
            if (wanted := parameter_count(declared.node)) not in (None, args):
                message = f"`{name}` takes {count(wanted or 0, 'argument')}, not {args}"
                raise Mistake(
                    "arity", span, message, f"it is declared at {declared.place}"
                )
        return self._load(name, lambda: library.load_function(name))

    def _select(self, expr: tree.Select, args: int | None) -> None:
        (span, member), library, owner = expr.field, self._library, expr.operand
        path = tree.dotted(expr) or ""
        if path in library.scope.constants:
            return
        if isinstance(owner, tree.Name) and not self._is_local(owner.text):
            if (is_there := self._package.exports(owner.text, member)) is False:
                message = f"Go's package `{owner.text}` has no `{member}`"
                raise Mistake("unbound", span, message, "check its spelling")
            if is_there:
                load = library.load_value if args is None else library.load_function
                return self._load(path, lambda: load(path))
        self._expression(owner)
        if not (library.knows_member(member) or self._package.has_member(member)):
            message = f"no type of Go's has a field or a method named `{member}`"
            hint = suggest(member, self._package.methods)
            raise Mistake("unknown-field", span, message, hint)
        self._load(member, lambda: library.load_member(member, args is not None))
