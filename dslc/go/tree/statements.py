"""Translates the body of a Go function to one expression.

Each statement is given what follows it, as a function of the locals. An assignment becomes
a `let`, and a loop is unrolled while its test is a constant.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import TypeAlias

from tree_sitter import Node

from dslc.go.tree.expressions import (
    NOWHERE,
    Locals,
    Names,
    Translator,
    Untranslatable,
    part_of,
    refuse,
    zero,
)
from dslc.go.tree.syntax import GoFile, descendants, field, names, parts, text
from dslc.model import types
from dslc.model.expressions import Builtin, Const, Construct, Expr, If, Let, Var
from dslc.model.types import BOOL, ExprType, RecordType, TupleType
from dslc.syntax import tree

MOST_STEPS = 2000
_STOPS = ("panic", "Fatalf")
_EXITS = ("return", "break", "continue", "goto", *_STOPS)


@dataclass(frozen=True, slots=True)
class State:
    """The locals of each open block, outermost first, and where jumps go."""

    blocks: tuple[Locals, ...]
    on_break: Next | None = None
    on_continue: Next | None = None

    @property
    def visible(self) -> Locals:
        return {name: value for block in self.blocks for name, value in block.items()}

    def opened(self) -> State:
        return replace(self, blocks=(*self.blocks, {}))

    def within(self, outer: State) -> State:
        """This state, after leaving the blocks that were opened since `outer`."""
        return replace(outer, blocks=self.blocks[: len(outer.blocks)])

    def with_local(self, name: str, value: Expr, declares: bool) -> State:
        depths = [i for i, block in enumerate(self.blocks) if name in block]
        at = len(self.blocks) - 1 if declares else depths[-1]
        blocks = list(self.blocks)
        blocks[at] = {**blocks[at], name: value}
        return replace(self, blocks=tuple(blocks))


Next: TypeAlias = Callable[[State], Expr]


class Body:
    def __init__(
        self,
        library: Names,
        file: GoFile,
        type_names: Mapping[str, ExprType],
        result: ExprType,
        result_names: Sequence[str],
    ) -> None:
        self._library, self._file, self._type_names = library, file, type_names
        self._result, self._result_names = result, result_names
        self._numbers, self._steps = count(1), count()

    def translate(self, body: Node, params: Locals) -> Expr:
        def fall_off(_: State) -> Expr:
            raise Untranslatable("it may end with no `return`")

        return self._sequence(parts(body), State((params,)), fall_off)

    def _in(self, state: State) -> Translator:
        return Translator(self._library, self._file, state.visible, self._type_names)

    def _sequence(self, nodes: Sequence[Node], state: State, then: Next) -> Expr:
        if not nodes:
            return then(state)
        if next(self._steps) > MOST_STEPS:
            raise Untranslatable(f"it takes more than {MOST_STEPS:,} steps")
        return self._statement(
            nodes[0], state, lambda after: self._sequence(nodes[1:], after, then)
        )

    def _block(self, nodes: Sequence[Node], state: State, then: Next) -> Expr:
        return self._sequence(nodes, state.opened(), _leaving(state, then))

    def _statement(self, node: Node, state: State, then: Next) -> Expr:
        match node.type:
            case "block":
                return self._block(parts(node), state, then)
            case (
                "var_declaration"
                | "var_spec_list"
                | "const_declaration"
                | "empty_statement"
            ):
                return self._sequence(parts(node), state, then)
            case "var_spec" | "const_spec":
                return self._declaration(node, state, then)
            case "short_var_declaration" | "assignment_statement":
                return self._assignment(node, state, then)
            case "inc_statement" | "dec_statement":
                return self._update(parts(node)[0], text(node)[-1], None, state, then)
            case "expression_statement":
                return self._call(parts(node)[0], state, then)
            case "return_statement":
                return self._return(node, state)
            case "if_statement" | "expression_switch_statement":
                return self._joined(node, state, then)
            case "for_statement":
                return self._loop(node, state, then)
            case "break_statement" if state.on_break and not parts(node):
                return state.on_break(state)
            case "continue_statement" if state.on_continue and not parts(node):
                return state.on_continue(state)
        raise refuse(node)

    # Assignments

    def _named(self, name: str, value: Expr, then: Callable[[Expr], Expr]) -> Expr:
        if isinstance(value, Var | Const):
            return then(value)
        variable = Var(value.type, f"{name}_{next(self._numbers)}")
        body = then(variable)
        return Let(body.type, variable.name, value, body)

    def _declaration(self, spec: Node, state: State, then: Next) -> Expr:
        here, written = self._in(state), spec.child_by_field_name("type")
        of = here.type(written) if written else None
        values = [
            here.expression(v, of) for v in parts(spec.child_by_field_name("value"))
        ]
        if not (values or of):
            raise refuse(spec)
        if spec.type == "var_spec":
            values = [here.typed(v, of) for v in values]
        values = values or [zero(of)] * len(names(spec)) if of else values
        targets = [
            name for name in spec.children_by_field_name("name") if name.is_named
        ]
        return self._assign(targets, values, True, state, then)

    def _assignment(self, node: Node, state: State, then: Next) -> Expr:
        here, declares = self._in(state), node.type == "short_var_declaration"
        targets, written = parts(field(node, "left")), parts(field(node, "right"))
        if not declares and (operator := text(field(node, "operator"))[:-1]):
            return self._update(targets[0], operator, written[0], state, then)
        values = list(map(here.expression, written))
        for value, source in zip(values, written, strict=True):
            if value.type is types.BIGINT and source.type != "call_expression":
                raise refuse(node)  # two names for one big.Int
        if declares and len(values) == len(targets):
            olds = (state.blocks[-1].get(text(target)) for target in targets)
            pairs = zip(values, olds, strict=True)
            values = [here.typed(new, old.type if old else None) for new, old in pairs]
        return self._assign(targets, values, declares, state, then)

    def _update(
        self, target: Node, operator: str, by: Node | None, state: State, then: Next
    ) -> Expr:
        """`target operator= by`. With no `by`, it steps by one."""
        here = self._in(state)
        right = here.syntax(by) if by else tree.Number(NOWHERE, "1")
        value = here.infer(tree.Binary(NOWHERE, operator, here.syntax(target), right))
        return self._assign([target], [value], False, state, then)

    def _assign(
        self,
        targets: Sequence[Node],
        values: Sequence[Expr],
        declares: bool,
        state: State,
        then: Next,
    ) -> Expr:
        if not targets:
            return then(state)
        first, value = targets[0], values[0]
        if len(values) != len(targets):
            if not (isinstance(of := value.type, TupleType) and len(values) == 1):
                raise refuse(first)

            def spread(whole: Expr) -> Expr:
                each = [part_of(whole, *pair) for pair in enumerate(of.parts)]
                if len(each) != len(targets):
                    raise refuse(first)
                return self._assign(targets, each, declares, state, then)

            return self._named("results", value, spread)
        here = self._in(state)
        if not declares:
            is_blank = text(first) == "_"
            value = here.typed(value, None if is_blank else here.expression(first).type)

        def go_on(held: Expr) -> Expr:
            after = self._stored(first, held, declares, state)
            return self._assign(targets[1:], values[1:], declares, after, then)

        return self._named(text(first).rpartition(".")[2], value, go_on)

    def _stored(self, target: Node, value: Expr, declares: bool, state: State) -> State:
        name = text(target)
        if name == "_":
            return state
        if target.type == "identifier" and (declares or name in state.visible):
            return state.with_local(name, value, declares)
        if target.type == "selector_expression":
            owner, member = field(target, "operand"), text(field(target, "field"))
            whole = self._in(state).expression(owner)
            if isinstance(of := whole.type, RecordType) and member in of.fields:
                fields = (
                    value if own == member else part_of(whole, i, each)
                    for i, (own, each) in enumerate(of.fields.items())
                )
                return self._stored(owner, Construct(of, tuple(fields)), False, state)
        raise Untranslatable(f"it changes `{name}`")

    def _call(self, call: Node, state: State, then: Next) -> Expr:
        function = call.child_by_field_name("function")
        if function and text(function).rpartition(".")[2] in _STOPS:
            return Builtin(self._result, "panic", ())
        receiver = function.child_by_field_name("operand") if function else None
        old = state.visible.get(text(receiver)) if receiver else None
        if not (receiver and old and old.type is types.BIGINT):
            raise refuse(call)
        new = self._in(state).big_method(call, old)
        return self._assign([receiver], [new], False, state, then)

    def _return(self, node: Node, state: State) -> Expr:
        here, of = self._in(state), self._result
        values = [
            here.expression(each) for listed in parts(node) for each in parts(listed)
        ]
        values = values or [state.visible[name] for name in self._result_names]
        if len(values) == 1:
            return here.typed(values[0], of)
        if not (isinstance(of, TupleType) and len(of.parts) == len(values)):
            raise refuse(node)
        return Construct(of, tuple(map(here.typed, values, of.parts)))

    # Control

    def _joined(self, node: Node, state: State, then: Next) -> Expr:
        """A choice that only assigns becomes a `let`, so that what follows is not repeated."""
        if any(
            text(each) in _EXITS for each in descendants(node) if not each.child_count
        ):
            return self._choice(node, state, then)
        before, changed = state.visible, dict[str, None]()

        def note(after: State) -> Expr:
            now = after.visible
            changed.update(
                {name: None for name in before if now[name] is not before[name]}
            )
            return Const(BOOL, True)

        self._choice(node, state, note)
        of = types.tuple_of(*(before[name].type for name in changed))

        def pack(after: State) -> Expr:
            values = tuple(after.visible[name] for name in changed)
            return (
                Construct(of, values) if len(values) > 1 else (*values, zero(BOOL))[0]
            )

        def unpack(whole: Expr) -> Expr:
            after = state
            for i, name in enumerate(changed):
                value = part_of(whole, i, of.parts[i]) if len(changed) > 1 else whole
                after = after.with_local(name, value, declares=False)
            return then(after)

        return self._named("chosen", self._choice(node, state, pack), unpack)

    def _choice(self, node: Node, state: State, then: Next) -> Expr:
        choose = self._if if node.type == "if_statement" else self._switch
        start = node.children_by_field_name("initializer")
        leave = _leaving(state, then)
        return self._sequence(start, state.opened(), lambda s: choose(node, s, leave))

    def _if(self, node: Node, state: State, then: Next) -> Expr:
        return _choose(
            self._in(state).expression(field(node, "condition"), BOOL),
            lambda: self._statement(field(node, "consequence"), state, then),
            lambda: self._sequence(
                node.children_by_field_name("alternative"), state, then
            ),
        )

    def _switch(self, node: Node, state: State, then: Next) -> Expr:
        cases = [each for each in parts(node) if each.type.endswith("_case")]
        tested = [case for case in cases if case.type == "expression_case"]
        default = next((case for case in cases if case not in tested), None)
        inner = replace(state, on_break=_leaving(state, then))

        def run(case: Node, at: State) -> Expr:
            body = parts(case)[case in tested :]
            if body and body[-1].type == "fallthrough_statement" and case != cases[-1]:
                following = cases[cases.index(case) + 1]
                return self._block(body[:-1], at, lambda after: run(following, after))
            return self._block(body, at, _leaving(state, then))

        def first_of(rest: list[Node], subject: Expr) -> Expr:
            if not rest:
                return run(default, inner) if default else then(state)
            here, test = self._in(state), None
            for written in parts(field(rest[0], "value")):
                same = here.syntax(written)
                if subject != Const(BOOL, True):
                    same = tree.Binary(NOWHERE, "==", here.ready(subject), same)
                test = tree.Binary(NOWHERE, "||", test, same) if test else same
            assert test
            return _choose(
                here.expect(test, BOOL, "a case"),
                lambda: run(rest[0], inner),
                lambda: first_of(rest[1:], subject),
            )

        written, here = node.child_by_field_name("value"), self._in(state)
        value = (
            here.typed(here.expression(written), None) if written else Const(BOOL, True)
        )
        return self._named("subject", value, lambda held: first_of(tested, held))

    def _loop(self, node: Node, state: State, then: Next) -> Expr:
        head, leave = parts(node)[0], _leaving(state, then)
        unbounded = Untranslatable("it has a loop with no constant bound")

        def repeat(at: State, again: Next) -> Expr:
            inner = replace(at, on_break=leave, on_continue=_leaving(at, again))
            return self._sequence([field(node, "body")], inner, _leaving(at, again))

        def counted(at: State, done: int, bound: Const) -> Expr:
            if done >= bound.value:
                return leave(at)
            for name in parts(head.child_by_field_name("left")):
                at = self._stored(name, Const(bound.type, done), ":=" in text(head), at)
            return repeat(at, lambda after: counted(after, done + 1, bound))

        def tested(at: State) -> Expr:
            written = (
                head.child_by_field_name("condition")
                if head.type == "for_clause"
                else head
            )
            if not written or written.type == "block":
                raise unbounded
            if not isinstance(test := self._in(at).expression(written, BOOL), Const):
                raise unbounded
            step = head.children_by_field_name("update")
            return (
                repeat(at, lambda s: self._sequence(step, s, tested))
                if test.value
                else leave(at)
            )

        if head.type != "range_clause":
            start = head.children_by_field_name("initializer")
            return self._sequence(start, state.opened(), tested)
        here = self._in(state)
        bound = here.typed(here.expression(field(head, "right")), None)
        if not (isinstance(bound, Const) and types.is_integer(bound.type)):
            raise unbounded
        return counted(state.opened(), 0, bound)


def _leaving(outer: State, then: Next) -> Next:
    return lambda inner: then(inner.within(outer))


def _choose(
    test: Expr, then: Callable[[], Expr], otherwise: Callable[[], Expr]
) -> Expr:
    if isinstance(test, Const):
        return then() if test.value else otherwise()
    first, second = then(), otherwise()
    # A panic is a step of its own, so that no arbitrary value clutters the result.
    stop, go_on = Builtin(BOOL, "panic", ()), Const(BOOL, True)
    if _is_panic(first):
        return Let(second.type, "_checked", If(BOOL, test, stop, go_on), second)
    if _is_panic(second):
        return Let(first.type, "_checked", If(BOOL, test, go_on, stop), first)
    return If(first.type, test, first, second)


def _is_panic(expr: Expr) -> bool:
    return isinstance(expr, Builtin) and expr.name == "panic"
