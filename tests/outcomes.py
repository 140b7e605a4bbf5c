"""Runs a function before and after its passes, and says how the two differ."""

from contextlib import suppress
from copy import copy
from functools import cache
from typing import NamedTuple

import dslc
from benchmarks.corpus.index import NOT_COUNTED
from dslc.errors import DslcError, InvariantError, Panic
from dslc.model.types import FloatType
from dslc.project.analysis import bundled
from dslc.ssa import arith, kinds
from dslc.ssa.errors import StepLimit
from dslc.ssa.target import Target
from tests import samples

STEPS = 200_000


class Outcome(NamedTuple):
    results: list | None  # None after a panic
    memory: bytes


class Trial(NamedTuple):
    args: list
    memory: bytes
    wanted: Outcome
    steps: int  # the limit within which it ended


class Miscompiled(AssertionError):
    """The passes changed what a function does."""


class NoInstruction(AssertionError):
    """The passes left an op that no assembler could be given."""


class Undefined(BaseException):
    """The function may do anything on this input. The interpreter must let it through."""


class NotABool(Undefined):
    """Its argument is the address of the byte."""


class Poison:
    """Stands for the bits of `undefined`, and objects to being read."""

    def __mod__(self, modulus):
        raise Undefined


def canonical(results, function):
    """Make all NaNs equal."""
    return results and [
        "NaN" if of.category == "float" and samples.is_nan(x, 8 * of.size) else x
        for x, of in zip(results, function.results, strict=True)
    ]


def outcome(target, function, args, memory, steps):
    memory = bytearray(memory)
    try:
        results = canonical(target.run(function, args, memory, steps), function)
    except Panic as panic:
        # Passes may drop a wild load that nothing uses, so it is not like other panics.
        if "is outside" in str(panic):
            raise Undefined(panic) from None
        results = None
    return Outcome(results, bytes(memory))


@cache
def reference():
    """The generic target, except that it notices a load of a bool that is not 0 or 1."""
    definition = copy(dslc.load_target("generic").definition)
    load = definition.ops["Load"]
    key = load, [each.result for each in load.signatures].index(kinds.BOOL)
    plain = definition.evaluators[key]

    def load_bool(auxint, aux, p, m):
        if arith.load(m, p, 8) > 1:
            raise NotABool(p)
        return plain(auxint, aux, p, m)

    definition.evaluators = {**definition.evaluators, key: load_bool}
    return Target(definition, {})


def trial(function, args, memory, steps):
    """Run a generic function. Bytes that it takes for bools are made 0 or 1 beforehand."""
    while True:
        try:
            wanted = outcome(reference(), function, args, memory, steps)
            return Trial(args, memory, wanted, steps)
        except NotABool as error:
            (at,) = error.args
            if memory[at] <= 1:  # the function stored it
                raise
            memory = memory[:at] + bytes([memory[at] & 1]) + memory[at + 1 :]


def trials(function, inputs, steps=STEPS):
    """Leave out the inputs on which the function is undefined, or too slow."""
    found = []
    junk, arith.JUNK = arith.JUNK, Poison()
    try:
        for args, memory in inputs:
            with suppress(Undefined, InvariantError, StepLimit):
                found.append(trial(function, args, memory, steps))
    finally:
        arith.JUNK = junk
    return found


def expect(target, function, trials):
    """Raise Miscompiled unless `function` does as each trial wants."""
    for args, memory, wanted, steps in trials:
        try:
            got = outcome(target, function, args, memory, 5 * steps)
        except (Undefined, DslcError) as error:
            difference = f"wanted {show(wanted.results)}\n  got    {error}"
        else:
            if got == wanted:
                continue
            difference = f"wanted {show(wanted.results)}\n  got    {show(got.results)}"
            changed = [
                at for at, byte in enumerate(got.memory) if byte != wanted.memory[at]
            ]
            for at in changed[:8]:
                difference += f"\n  memory[{at:#x}] is {got.memory[at]:#x}, not {wanted.memory[at]:#x}"
        raise Miscompiled(
            f"{function.name} on {target} with {show(args)}:\n  {difference}"
        )


def show(values):
    if values is None:
        return "a panic"
    return f"({', '.join(x if isinstance(x, str) else hex(x) for x in values)})"


def lower(target, function):
    """Run the pipeline, with the checker after each pass."""

    def check(name, function):
        try:
            target.check(function)
        except DslcError as error:
            raise Miscompiled(f"after `{name}` on {target}, {error}") from None

    target.optimize(function, on_pass=check)
    expect_instructions(target, function)


@cache
def assemblable(name):
    """The names of the ops and blocks that may be left at the end of a machine's pipeline."""
    scope = bundled(name).scope
    allowed = {"Plain", "Ret", "Exit", *NOT_COUNTED}
    for op in (*scope.ops.values(), *scope.blocks.values()):
        # An assembler loads a float constant from memory, so it may have no `asm`.
        first = op.instances[0]
        is_float = not first.operands and isinstance(first.result.type, FloatType)
        if op.target == name and (op.asm or is_float):
            allowed.add(op.name)
    return allowed


def expect_instructions(target, function):
    """Raise NoInstruction if a generic op is left, or a pseudo-op that rules must absorb."""
    allowed = assemblable(target.name)
    for node in (*function.values(), *function.blocks):
        if node.op.name not in allowed:
            raise NoInstruction(
                f"{target} leaves {node} = {node.op} in {function.name}"
            )
