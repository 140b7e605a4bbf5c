"""Draws a graph that a pattern matches, from the leaves up, keeping what the host accepts."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

from dslc.hosts.evaluation.dice import MOST_ELEMENTS, Dice
from dslc.hosts.evaluation.evaluator import Call, Evaluator, Invalid, Undecided
from dslc.hosts.evaluation.graphs import Graph, Leaf, Node, Value
from dslc.hosts.evaluation.tensors import Tensor, converted, tensors_in
from dslc.model import types
from dslc.model.declarations import OpDecl
from dslc.model.expressions import Const, walk
from dslc.model.rules import Operand, Pattern, Rule
from dslc.ssa.ops import Select1

# A value's name with one of its attributes, or with one of the words below.
Key: TypeAlias = tuple[str, str]
Choices: TypeAlias = dict[Key, Any]
LEAF, NODE, COUNT, SWAPPED = "%leaf", "%node", "%count", "%swapped"
SAME_AS, MADE_BY, SHARED = "%same as", "%made by", "%shared"
SETTING = ("", "%setting")

# For each try at a node, the chance that it gives up any one earlier choice.
_LOOSENESS = (0, 0.2, 0.4, 0.6, 1, 1, 1, 1)
_TRIES_A_NODE = 10  # on average, over the whole pattern
_Wish: TypeAlias = Callable[[], Leaf]


class Draft(NamedTuple):
    graph: Graph
    choices: Choices  # to draw it again, or one like it


class Drawer:
    def __init__(
        self, rule: Rule, ops: dict[str, OpDecl], evaluator: Evaluator, dice: Dice
    ) -> None:
        self.pattern, self.evaluator, self.dice = rule.pattern, evaluator, dice
        self.settings = evaluator.settings({part.op.name for part in rule.parts()})
        self.counts_uses = rule.uses("Uses", "inspects")
        # A condition that asks for an operand's op needs operands that have it.
        named = (e for e in walk(*rule.expressions()) if isinstance(e, Const))
        self.named_ops = [ops[e.value] for e in named if e.type is types.OP]

    def draw(self, earlier: Choices, firm: Collection[Key] = ()) -> Draft | None:
        """Keep the `firm` ones of the earlier choices, and as many others as stay valid."""
        drawing = _Drawing(self, earlier, firm)
        try:
            root = drawing.value(self.pattern, self.pattern.name, None, 0)
        except Invalid:
            return None
        setting = drawing.choose(SETTING, 0, self._setting)
        values, choices = drawing.values, drawing.choices
        shared = tuple(values[name] for name in values if choices.get((name, SHARED)))
        return Draft(Graph(values, root, setting, shared), choices)

    def _setting(self) -> Any:
        return (
            self.dice.choice(self.settings) if self.dice.dares() else self.settings[0]
        )


class _Drawing:
    def __init__(self, drawer: Drawer, earlier: Choices, firm: Collection[Key]) -> None:
        self.drawer, self.earlier, self.firm = drawer, earlier, firm
        self.evaluator, self.dice = drawer.evaluator, drawer.dice
        self.values: dict[str, Value] = {}
        self.choices: Choices = {}
        self.spelled = {node.name: node for node in drawer.pattern.walk()}
        self.tries = _TRIES_A_NODE * len(self.spelled)

    def keeps(self, key: Key, looseness: float) -> bool:
        if key not in self.earlier:
            return False
        return key in self.firm or not self.dice.chance(looseness)

    def choose(self, key: Key, looseness: float, draw: Callable[[], Any]) -> Any:
        self.choices[key] = self.earlier[key] if self.keeps(key, looseness) else draw()
        return self.choices[key]

    def value(
        self, part: Pattern | Operand, name: str, wish: _Wish | None, looseness: float
    ) -> Value:
        """`wish` draws what the value's user would like it to be."""
        if name in self.values:
            return self.values[name]
        part = self.spelled.get(name, part)
        if isinstance(part, Operand):
            found = self.operand(name, wish, looseness)
        elif part.op.name in self.evaluator.literals:
            leaf = self.leaf(name, wish, looseness)
            found = self.evaluator.literal(part.op.name, leaf, self.dice)
            self.choices[name, LEAF] = found
        else:
            found = self.node(part, wish, looseness)
        if self.drawer.counts_uses and name != self.drawer.pattern.name:
            self.choose((name, SHARED), 0, partial(self.dice.chance, 0.2))
        self.values[name] = found
        return found

    def operand(self, name: str, wish: _Wish | None, looseness: float) -> Value:
        dice, ops = self.dice, self.drawer.named_ops

        def twin() -> str | None:
            is_rare = self.values and dice.chance(dice.daring / 10)
            return dice.choice(list(self.values)) if is_rare else None

        if (other := self.choose((name, SAME_AS), looseness, twin)) in self.values:
            return self.values[other]
        if ops and name.isidentifier():
            op = self.choose((name, MADE_BY), 0, lambda: dice.choice([None, *ops]))
            if op:
                args = (Operand(None),) * op.required
                made = Pattern(op, name, None, None, None, args, op.variadic)
                return self.value(made, name, wish, looseness)
        return self.leaf(name, wish, looseness)

    def leaf(self, name: str, wish: _Wish | None, looseness: float) -> Leaf:
        def draw() -> Leaf:
            if wish is None:
                return Leaf(self.dice.contents(self.dice.shape(), "float32"))
            old = self.earlier.get((name, LEAF))
            return _adapted(old, wish()) if old and self.dice.chance(0.6) else wish()

        found: Leaf = self.choose((name, LEAF), looseness, draw)
        return found

    def node(self, pattern: Pattern, wish: _Wish | None, least: float) -> Node:
        values, choices = dict(self.values), dict(self.choices)
        for i, looseness in enumerate(_LOOSENESS):
            if self.tries <= 0:
                break
            self.tries -= 1
            # All else follows from the first operand, so that is given up last.
            first = max(least, looseness if i > 3 or len(pattern.args) == 1 else 0)
            try:
                call = self.call(
                    pattern, wish if i < 4 else None, first, max(least, looseness)
                )
                found = self.choices[pattern.name, NODE] = self.apply(pattern, call)
                return found
            except (Invalid, Undecided):
                if i < 3 and (kept := self.first_operand(pattern)):
                    self.earlier = self.earlier | kept
                self.values, self.choices = dict(values), dict(choices)
        raise Invalid

    def first_operand(self, pattern: Pattern) -> Choices:
        """The choices under a first operand that is a node, which took work to find."""
        first = next(iter(pattern.args), None)
        if not isinstance(first, Pattern) or first.name not in self.values:
            return {}
        names = list(self.values)
        below = set(names[: names.index(first.name) + 1])
        return {key: made for key, made in self.choices.items() if key[0] in below}

    def call(
        self, pattern: Pattern, wish: _Wish | None, first: float, looseness: float
    ) -> Call:
        name, args = pattern.name, self.arguments(pattern, looseness)
        op = pattern.op.name
        form, family = self.evaluator.host.forms[op], self.evaluator.family(op)
        call = Call(form, family, len(args), self.dice)
        if pattern.op.target is None:  # it selects one of several results
            call.operands += (self.value(*arg, wish, first) for arg in args)
            if pattern.op.auxint:
                index = getattr(pattern.auxint, "value", None)
                call.attributes["index"] = self.choose(
                    (name, "index"), looseness, lambda: index or self.dice.randint(2, 3)
                )
            return call
        if args:
            own = cache(partial(self.first_wish, call, wish))
            call.operands.append(self.value(*args[0], own, first))
        for each in call.form.payloads():
            draw = partial(self.evaluator.attribute, call, each)
            call.attributes[each] = self.choose((name, each), looseness, draw)
        for arg in args[1:]:
            own = cache(partial(self.evaluator.operand, call))
            call.operands.append(self.value(*arg, own, looseness))
        return call

    def first_wish(self, call: Call, wish: _Wish | None) -> Leaf:
        """Most ops give something like their first operand, so that gets the user's wish."""
        if wish and self.dice.chance(0.8):
            wanted = wish()
            if isinstance(held := wanted.data, Tensor):
                if held.dtype in (allowed := self.evaluator.dtypes(call)):
                    return wanted
                if self.dice.chance(0.7):
                    cast = converted(held, self.dice.dtype(allowed))
                    return replace(wanted, data=cast)
        return self.evaluator.operand(call)

    def arguments(
        self, pattern: Pattern, looseness: float
    ) -> Sequence[tuple[Pattern | Operand, str]]:
        """Each operand in the order of this graph, with its name."""
        op, dice, args = pattern.op, self.dice, list(pattern.args)
        if pattern.rest:
            least = max(len(args), op.required)
            most = op.required + op.optional if op.optional else least + 3
            draw = partial(dice.randint, least, most)
            count = self.choose((pattern.name, COUNT), looseness, draw)
            args += [Operand(None)] * (count - len(args))
        named = [(arg, arg.name or f"{pattern.name}.{i}") for i, arg in enumerate(args)]
        swaps = partial(dice.chance, dice.daring / 2)
        if pattern.commutes and self.choose((pattern.name, SWAPPED), 0, swaps):
            named[:2] = named[1], named[0]
        return named

    def apply(self, pattern: Pattern, call: Call) -> Node:
        op = pattern.op.name
        operands, old = tuple(call.operands), self.earlier.get((pattern.name, NODE))
        if old and (old.op, old.operands, old.attributes) == (
            op,
            operands,
            call.attributes,
        ):
            found: Node = old
            return found
        if pattern.op.target is None:
            part = call.attributes.get("index", int(op == Select1.name))
            if not isinstance(parts := operands[0].data, tuple) or part >= len(parts):
                raise Invalid
            return Node(op, call.attributes, operands, parts[part], part)
        data = self.evaluator.apply(call)
        if any(each.array.size > 10 * MOST_ELEMENTS for each in tensors_in(data)):
            raise Undecided
        return Node(op, call.attributes, operands, data)


def _adapted(old: Leaf, wanted: Leaf) -> Leaf:
    """Keep what a condition may have asked of a leaf, in the dtype and shape now wanted."""
    held, model = old.data, wanted.data
    if not (isinstance(held, Tensor) and isinstance(model, Tensor) and held.array.size):
        return wanted
    if not wanted.is_free:
        return replace(wanted, form=old.form)
    shape = held.shape if held.array.size == 1 else model.shape
    fitted = held if held.dtype == model.dtype else converted(held, model.dtype)
    return replace(old, data=fitted.holding(fitted.array, shape))
