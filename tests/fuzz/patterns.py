"""Values in the shape of the bundled rules' own patterns, with constants that suit them."""

import random
from dataclasses import dataclass
from functools import cache

from dslc.errors import DslcError
from dslc.model import types
from dslc.model.expressions import Var, traits, variables
from dslc.model.rules import ROOT_BLOCK, Operand, Pattern
from tests import samples
from tests.evaluator import evaluator
from tests.fuzz.draft import INTEGERS
from tests.fuzz.expressions import Expressions, accesses_memory, kind_of, related

TARGETS = ("generic", "ARM64", "PPC64")
SELECTS = {"Select0": 0, "Select1": 1}


@dataclass(frozen=True, eq=False)
class Shape:
    """A pattern of generic ops, with the conditions that read only its payloads."""

    text: str
    pattern: Pattern
    named: dict  # its nodes, by name
    payloads: dict  # the type of each payload variable
    tests: tuple
    reads_block: bool
    live: object

    def holds(self, bindings):
        try:
            return all(self.live.evaluate(test, bindings) for test in self.tests)
        except DslcError:
            return False

    def draw(self, rng):
        bindings, earlier = {}, []
        for name, of in self.payloads.items():
            if isinstance(of, types.IntType):
                bits = rng.choice(
                    (of.bits, of.bits, min(of.bits, 8 << rng.randrange(3)))
                )
                close = earlier and rng.random() < 0.5
                number = (
                    related(rng, earlier, bits) if close else samples.integer(rng, bits)
                )
                bindings[name] = samples.signed(number, of.bits)
                earlier.append(bindings[name])
            elif isinstance(of, types.FloatType):
                bindings[name] = samples.floating(rng, of.bits)
            else:
                bindings[name] = rng.random() < 0.3
        return bindings

    def choose(self, rng):
        """Payloads that meet the conditions, or now and then ones that just miss."""
        drawn = (self.draw(rng) for _ in range(4))
        bindings = next(filter(self.holds, drawn), None)
        if bindings is None:
            bindings = dict(rng.choice(rare_payloads(self)))
        numbers = [
            n for n, of in self.payloads.items() if isinstance(of, types.IntType)
        ]
        if numbers and rng.random() < 0.15:
            name = rng.choice(numbers)
            bindings[name] = samples.signed(
                bindings[name] + rng.choice((1, -1)), self.payloads[name].bits
            )
        return bindings


@cache
def rare_payloads(shape):
    """Search harder, once. The seed is the rule's, so a function depends on its own alone."""
    rng, found = random.Random(shape.text), []
    for _ in range(600):
        if shape.holds(bindings := shape.draw(rng)):
            found.append(bindings)
            if len(found) == 8:
                break
    return found or [bindings]


def is_generic(node):
    return node.op.target == "generic" or node.op.name in ("If", "Phi", *SELECTS)


@cache
def shapes():
    """The shapes of all bundled rules, one list for each rule as it is written."""
    found = {}
    for live in map(evaluator, TARGETS):
        for rule in (
            rule for each in live.model.passes.values() for rule in each.rules
        ):
            nodes = list(rule.pattern.walk())
            if len(nodes) + len(rule.conditions) < 2 or not all(map(is_generic, nodes)):
                continue
            payloads = {
                n.auxint.name: n.auxint.type for n in nodes if isinstance(n.auxint, Var)
            }
            tests = (condition.test for condition in rule.conditions)
            tests = tuple(
                t
                for t in tests
                if variables(t) <= payloads.keys() and "option" not in traits(t)
            )
            named = {node.name: node for node in nodes}
            reads_block = ROOT_BLOCK in variables(*(c.test for c in rule.conditions))
            shape = Shape(
                rule.text, rule.pattern, named, payloads, tests, reads_block, live
            )
            found.setdefault(rule.place, []).append(shape)
    return list(found.values())


@cache
def shapes_by_place(kind):
    """The shapes over a `kind` whose conditions ask about the root's block."""
    return [
        shape
        for family in shapes()
        for shape in family
        if shape.reads_block
        and not shape.pattern.op.is_block
        and any(
            kind_of(slot) == kind for slot in shape.pattern.op.instances[0].operands
        )
    ]


class Patterns(Expressions):
    def rule_shape(self):
        Instantiation(self, self.rng.choice(self.rng.choice(shapes()))).root()

    def shape_by_place(self, terms):
        """Build such a shape over `terms`. Return None if there is none."""
        if not (choices := shapes_by_place(terms[0].kind)):
            return None
        return Instantiation(self, self.rng.choice(choices), terms).root()


class Instantiation:
    """Builds one shape. Where it cannot follow the pattern, it builds something valid."""

    def __init__(self, draft, shape, terms=()):
        self.draft, self.shape, self.terms = draft, shape, terms
        self.payloads = shape.choose(draft.rng)
        self.bound = {}

    def root(self):
        pattern = self.shape.pattern
        if pattern.op.is_block:
            return self.draft.branch_on(self.build(pattern.args[0], "bool"))
        return self.build(pattern, None)

    def build(self, node, kind, address=False):
        """Build a value of `kind`, or of any kind. An `address` points into memory."""
        draft = self.draft
        node = self.shape.named.get(node.name, node)
        value = self.bound.get(node.name)
        if value is None:
            if isinstance(node, Pattern):
                value = self.build_op(node, kind, address)
            elif kind == "mem":
                value = draft.mem
            elif address:
                value = draft.address()
            else:
                value = self.free(kind or draft.theme)
            if node.name:
                self.bound[node.name] = value
        if kind is None or (not isinstance(value, list) and value.kind == kind):
            return value
        return draft.mem if kind == "mem" else draft.leaf(kind)

    def free(self, kind):
        """Conditions ask what is known of a value, so some are masked or extended."""
        draft = self.draft
        if self.terms and self.terms[0].kind == kind:
            return draft.rng.choice(self.terms)
        if kind in INTEGERS and draft.chance(0.25):
            return draft.bit_step(draft.leaf(kind), kind)
        return draft.value(kind, draft.chance(0.2))

    def build_op(self, node, kind, address):
        draft, op = self.draft, node.op
        if op.name in SELECTS:
            (source,) = node.args
            pair = self.build(source, None)
            return pair[SELECTS[op.name]] if isinstance(pair, list) else pair
        if op.name == "Phi":
            first, last = (
                node.args[i] if node.args else Operand(None) for i in (0, -1)
            )
            kind = kind or draft.theme
            ours, theirs = self.build(first, kind), self.build(last, kind)
            return (
                ours
                if kind == "mem"
                else draft.choose(
                    draft.value("bool", 1), lambda: [ours], lambda _: [theirs]
                )[0]
            )
        instance = self.instance(node, kind)
        payload = self.payload(node)
        if op.auxint and not instance.operands:
            return draft.const(kind_of(instance.result), payload)
        # The first operand that is no constant carries the address.
        carrier = next((a for a in node.args if isinstance(a, Operand) or a.args), None)
        args = []
        for index, (arg, slot) in enumerate(
            zip(node.args, instance.operands, strict=True)
        ):
            points = (index == 0 and accesses_memory(op)) or (
                address and arg is carrier
            )
            if address and not points and kind_of(slot) == "int64":
                self.keep_small(arg)
            value = self.build(arg, kind_of(slot), points and kind_of(slot) == "int64")
            if kind_of(slot) != "mem":
                args.append(value)
        if op.commutative and draft.chance(0.5):
            args[:2] = args[1::-1]
        if address and op.auxint and isinstance(node.auxint, Var):
            payload = self.payloads[node.auxint.name] = payload % 32
        return draft.safely(op, instance, args, payload)

    def keep_small(self, node):
        """Keep what is added to an address from taking it out of memory."""
        if isinstance(node, Operand):
            if node.name and node.name not in self.bound:
                self.bound[node.name] = self.draft.index()
        elif not node.args and isinstance(node.auxint, Var):
            self.payloads[node.auxint.name] %= 32

    def instance(self, node, kind):
        """Choose among an op's signatures one that agrees with what is around it."""

        def agrees(instance):
            for arg, slot in zip(node.args, instance.operands, strict=True):
                if isinstance(arg, Pattern) and arg.op.target:
                    if all(i.result.kind != slot.kind for i in arg.op.instances):
                        return False
                elif (
                    getattr(self.bound.get(arg.name), "kind", slot.kind.name)
                    != slot.kind.name
                ):
                    return False
            return kind in (None, kind_of(instance.result))

        instances = node.op.instances
        if len(instances) == 1:
            return instances[0]
        return self.draft.rng.choice(list(filter(agrees, instances)) or instances)

    def payload(self, node):
        if node.op.auxint is None:
            return None
        if isinstance(node.auxint, Var):
            return self.payloads[node.auxint.name]
        if node.auxint and variables(node.auxint) <= self.payloads.keys():
            try:
                return self.shape.live.evaluate(node.auxint, self.payloads)
            except DslcError:
                pass
        return self.draft.payload(node.op)
