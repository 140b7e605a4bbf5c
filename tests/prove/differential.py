"""Tells a rule's two sides apart by random runs. Nothing here comes from `dslc.prove`."""

import random
from dataclasses import replace

from dslc.errors import DslcError, InvariantError, Panic
from dslc.model import types
from dslc.model.expressions import Var, traits
from dslc.model.rules import Operand
from dslc.ssa import kinds
from dslc.ssa import types as ssa
from dslc.ssa.rewrite.driver import rewrite
from dslc.ssa.ruleset import RuleSet
from dslc.ssa.support import RuleError
from tests import samples
from tests.evaluator import evaluator
from tests.outcomes import canonical
from tests.qemu import payloads

MEMORY = 512
SELECTS = {"Select0": 0, "Select1": 1}
PROMISES = kinds.BOOL, kinds.FLOAT32  # a register may hold what these rule out


class Unsuitable(Exception):
    """The random choices so far give no well-formed function."""


class Input:
    """A random function whose root has the shape of a pattern."""

    def __init__(self, rng, live, rule):
        self.rng, self.live = rng, live
        options = live.model.scope.options.values()
        self.target = live.live.target(
            **{option.name: rng.choice(option.values).value for option in options}
        )
        self.builder = self.target.builder("input", (), ())
        self.slots, self.numbers, self.memory = [], [], None
        self.asks = "property" in traits(*rule.expressions())
        ops = [node.op for node in rule.pattern.walk()]
        self.addresses = any(
            s.type is types.MEM for op in ops for s in op.instances[0].operands
        )
        self.root = self.build(rule.pattern, None, {})
        if not rule.pattern.op.is_block:
            self.give_back(self.root, self.result)
        self.function = self.builder.finish()

    def give_back(self, value, kind):
        parts = [(value, kind)]
        if value.type.parts:
            parts = [
                (self.builder.value("SelectN", of, value, auxint=i), kind.parts[i])
                for i, of in enumerate(value.type.parts)
            ]
        self.returns_memory = any(part.type is ssa.MEM for part, _ in parts)
        self.builder.func.results = tuple(
            # A machine op defines its whole register.
            ssa.UINT64 if kind.register and kind.holds(ssa.UINT64) else part.type
            for part, kind in parts
            if part.type is not ssa.MEM
        )
        self.builder.ret(*(part for part, _ in parts))

    def type_for(self, kind):
        if kind.parts:
            return ssa.tuple_of(*map(self.type_for, kind.parts))
        held = sorted(kind.types, key=lambda of: (-of.size, of.name))
        if not held:
            raise Unsuitable
        return self.rng.choice(held) if self.rng.random() < 0.2 else held[0]

    def argument(self, slot):
        if slot.type is types.MEM:
            self.memory = self.memory or self.builder.value("InitMem", ssa.MEM)
            return self.memory
        if slot.kind.parts:
            raise Unsuitable
        self.builder.func.params += (self.type_for(slot.kind),)
        self.slots.append(slot)
        return self.builder.arg(len(self.slots) - 1)

    def operand(self, slot, bound):
        """Conditions ask about properties, so some operands have the shape of a fact."""
        if self.asks and self.rng.random() < 0.6:
            facts = [
                fact.pattern
                for each in self.live.model.facts.values()
                for fact in each
                if fact.pattern.op.target
                and fact.pattern.op.instances[0].result.kind == slot.kind
            ]
            if facts:
                self.asks, asks = False, self.asks
                value = self.build(self.rng.choice(facts), slot, {})
                self.asks = asks
                return value
        return self.argument(slot)

    def build(self, node, slot, bound):
        if node.name not in bound:
            is_open = isinstance(node, Operand)
            value = (
                self.operand(slot, bound) if is_open else self.apply(node, slot, bound)
            )
            if not node.name:
                return value
            bound[node.name] = value
        if (
            slot
            and slot.kind in PROMISES
            and not slot.kind.holds(bound[node.name].type)
        ):
            raise Unsuitable
        return bound[node.name]

    def apply(self, node, slot, bound):
        op = node.op
        if op.name in SELECTS:
            pair = self.build(node.args[0], None, bound) if node.args[0].name else None
            if not (pair and pair.type.parts):
                raise Unsuitable
            self.result = self.result.parts[SELECTS[op.name]]
            return self.builder.value(op.name, pair.type.parts[SELECTS[op.name]], pair)
        fitting = [
            i for i in op.instances if not slot or self.fits(i.result.kind, slot.kind)
        ]
        if (
            not fitting
            or op.variadic
            or any(s.kind is kinds.ANY for s in fitting[0].operands)
        ):
            raise Unsuitable
        instance = self.rng.choice(fitting)
        pairs = zip(node.args, instance.operands, strict=True)
        args = [self.build(arg, operand, bound) for arg, operand in pairs]
        auxint, aux = self.payloads(node, instance, bound)
        self.result = instance.result.kind
        if op.is_block:
            return self.end(op, args, auxint, aux)
        of = self.attribute(
            node.type, bound, lambda: self.type_for(instance.result.kind)
        )
        return self.builder.value(op.name, of, *args, auxint=auxint, aux=aux)

    def fits(self, given, wanted):
        return given == wanted if wanted in PROMISES else wanted.accepts(given)

    def end(self, op, controls, auxint, aux):
        """Each successor returns an argument of its own."""
        builder, block = self.builder, self.builder.block
        word = self.live.model.scope.ops["Add64"].instances[0].result
        marks = [self.argument(word) for _ in range(op.successors)]
        successors = [builder.new_block() for _ in marks]
        builder.end(op.name, *controls, to=successors, auxint=auxint, aux=aux)
        builder.func.results, self.returns_memory = (ssa.INT64,), False
        for builder.block, mark in zip(successors, marks, strict=True):
            builder.ret(mark)
        return block

    def attribute(self, written, bound, draw):
        if written is None:
            return draw()
        if isinstance(written, Var):
            return (
                bound[written.name]
                if written.name in bound
                else bound.setdefault(written.name, draw())
            )
        try:
            return self.live.evaluate(written, bound)
        except TypeError:  # it reads a variable that stands further on
            return draw()

    def payloads(self, node, instance, bound):
        op = node.op
        runtime = (self.target.blocks if op.is_block else self.target.ops)[op.name]
        for _ in range(60):
            names = dict(bound)
            auxint, aux = (
                (
                    self.attribute(
                        written,
                        names,
                        lambda d=declared: self.payload(d.type, instance),
                    )
                    if declared
                    else omitted
                )
                for declared, written, omitted in (
                    (op.auxint, node.auxint, 0),
                    (op.aux, node.aux, None),
                )
            )
            if not runtime.valid or runtime.valid(auxint, aux, self.target.config):
                bound |= names
                return auxint, aux
        raise Unsuitable

    def payload(self, of, instance):
        rng = self.rng
        if of is types.TYPE:
            return self.type_for(instance.aux_kind or kinds.INT64)
        if of is types.OP:
            return rng.choice(
                [op for op in self.live.ops if "Equal" in op.name or "Than" in op.name]
            )
        if not isinstance(of, types.IntType):
            return payloads.candidate(rng, of, self.live)
        number = payloads.candidate(rng, of, self.live)
        if rng.random() < (0.9 if self.addresses else 0.4):
            number = rng.choice(
                (rng.randrange(-2, 9), rng.randrange(65), 1 << rng.randrange(7))
            )
        elif self.numbers and rng.random() < 0.4:
            near = rng.choice(self.numbers)
            number = rng.choice((near, near + 1, -near, ~near, 32 - near, 64 - near))
        self.numbers.append(
            samples.signed(number % (1 << of.bits), of.bits)
            if of.signed
            else number & of.max
        )
        return self.numbers[-1]

    def arguments(self):
        return list(map(self.value, self.slots, self.function.params))

    def value(self, slot, of):
        rng = self.rng
        if of is ssa.FLAGS:
            while True:
                fields = {name: rng.random() < 0.5 for name in slot.type.fields}
                if all(
                    self.live.evaluate(test, fields) for test in slot.type.invariants
                ):
                    return self.live.record(slot.type, *fields.values())
        if of.category == "float":
            return samples.floating(rng, 8 * of.size)
        if of is ssa.BOOL:
            return rng.randrange(2)
        if self.addresses and of.size == 8 and rng.random() < 0.8:
            return rng.randrange(96)
        if self.numbers and rng.random() < 0.3:
            return rng.choice(self.numbers) + rng.randrange(-1, 2)
        return samples.integer(rng, 8 * of.size)

    def run(self, arguments, memory):
        memory = bytearray(memory)
        results = canonical(
            self.target.run(self.function, arguments, memory), self.function
        )
        return results, memory if self.returns_memory else None

    def rewrite_root(self, rewriter):
        fired = []

        def once(node, config):
            if node is self.root and not fired:
                fired.append(rewriter(node, config))
                return fired[0]

        rules = RuleSet("once")
        rules.on(self.root.op)(once)
        rewrite(self.function, rules, self.target.config)
        return any(fired)


def agree(old, new):
    """New flags may have more fields than the old."""
    pairs = zip(old[0], new[0], strict=True)
    return old[1] == new[1] and all(
        a == (b[: len(a)] if isinstance(a, tuple) else b) for a, b in pairs
    )


def compare(given, rewriter):
    """Return None if the rule does not fire, and "" if no run shows a difference."""
    text, runs = str(given.function), []
    memory = given.rng.randbytes(MEMORY)
    for arguments in (given.arguments() for _ in range(8)):
        try:
            runs.append((arguments, given.run(arguments, memory)))
        except DslcError:
            continue
    try:
        if not runs or not given.rewrite_root(rewriter):
            return None
    except RuleError as error:
        return f"{text}{error}"
    for node in *given.function.values(), *given.function.blocks:
        if node.op.valid and not node.op.valid(
            node.auxint, node.aux, given.target.config
        ):
            return f"{text}the payload of the new {node.op} is out of range"
    for arguments, old in runs:
        try:
            new = given.run(arguments, memory)
        except InvariantError as error:
            return f"{text}with {arguments}: {error}"
        except Panic:
            continue  # faults are outside the proofs
        if not agree(old, new):
            return f"{text}with {arguments}: {old[0]} became {new[0]}"
    return ""


def difference(target, rules, rule, tries=60, firings=12):
    """Describe an input on which the sides differ. Return "" if none did, None if none fired."""
    meanings = filter(None, (each.meaning for each in rule.pattern.op.instances))
    if "undefined" in traits(*meanings):
        return None  # the result may settle what the match leaves open
    live, rng = evaluator(target.name), random.Random(rule.text)
    (rewriter,) = live.live.compile(replace(rules, rules=(rule,))).rewriters.values()
    found = None
    for _ in range(tries):
        try:
            given = Input(rng, live, rule)
        except (Unsuitable, DslcError):
            continue
        if (outcome := compare(given, rewriter)) is not None:
            found, firings = outcome, firings - 1
            if outcome or not firings:
                break
    return found
