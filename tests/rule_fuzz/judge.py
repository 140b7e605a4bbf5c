"""Fires a rule in a function, and lets the checker and the interpreter say if it did harm."""

import math
import struct
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import dslc
from tests.rule_fuzz import externs
from tests.rule_fuzz.functions import MEMORY_SIZE, TRIPS

RULE = "r"  # the fuzzed rule, in a list of passes
_CLEAN_UPS = ["cse", "deadcode", "schedule"]
_INPUTS = 6
_STEPS = 20_000
_MOST_FIRINGS = 100
_SALTS = (-1, 1, 0x5A5A_5A5A_5A5A_5A5A, 2, 0x7F)
_FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, 3.0, 1e30, math.inf, -math.inf, math.nan]
_FLOAT_FORMATS = {"float32": ("<I", "<f"), "float64": ("<Q", "<d")}
_SMALL = [0, 0, 0, 1, 1, 1, 2, 3, 4, 5, 8, -1, -1, -2]


@dataclass(frozen=True)
class Trial:
    function: str
    passes: tuple
    inputs: tuple  # of (arguments, memory)


@dataclass(frozen=True)
class Verdict:
    """`judged` says that the rule fired, and that some run was compared."""

    judged: bool = False
    loops: bool = False
    symptom: str = ""
    detail: str = ""
    input: tuple | None = None


class _Undefined(Exception):
    """A run broke a `requires`, never ended, or left its memory, which is also a panic."""


class Loops(BaseException):
    """Not an Exception, which generated code would take for a fault of the rule."""


def count_firing(firings, firing):
    firings.append(firing)
    if len(firings) > _MOST_FIRINGS:
        raise Loops


def draw_trial(function, world, rng):
    passes = [
        RULE,
        *rng.sample(_CLEAN_UPS, rng.choice([0, 0, 1, 2, 3])),
    ]
    if world.base and rng.random() < 0.06:
        passes.append(world.base)
    inputs = [
        ([_argument(of, rng) for of in function.params], _memory(rng))
        for _ in range(_INPUTS)
    ]
    return Trial(function.text, tuple(passes), tuple(inputs))


def _argument(of, rng):
    if of == TRIPS:
        return rng.choice([1, 2, 2, 3])
    if of == "bool":
        return rng.getrandbits(1)
    if of == "ptr":
        return rng.choice([8, 8, 8, 8, 8, 9, 12, 16, 16, 24, 24, 0, 4096])
    if of in _FLOAT_FORMATS:
        bits, number = _FLOAT_FORMATS[of]
        return struct.unpack(bits, struct.pack(number, rng.choice(_FLOATS)))[0]
    width, roll = int(of.lstrip("uint")), rng.random()
    if roll < 0.6:
        return rng.choice(_SMALL) % (1 << width)
    return (
        rng.getrandbits(width)
        if roll < 0.85
        else (1 << rng.randrange(width)) - rng.getrandbits(1)
    )


def _memory(rng):
    data = rng.randbytes(MEMORY_SIZE)
    return data if rng.random() < 0.8 else bytes(byte & 1 for byte in data)


def _outcome(target, function, arguments, memory, salt=0):
    """All that a run shows, by the symptom that a change in it is."""
    memory, effects = bytearray(memory), []
    externs.observe, externs.salt = effects.append, salt
    try:
        results = target.run(function, arguments, memory=memory, steps=_STEPS)
    except (dslc.Panic, ZeroDivisionError) as panic:
        shown = {"panic": True, "effects": effects}
        if "is outside the" in str(panic):
            raise _Undefined(str(panic), shown) from None
        # An op that takes no memory has no place among the stores, unlike an exit.
        return shown | {"memory": memory.hex()} if "exits" in str(panic) else shown
    except (dslc.InvariantError, dslc.StepLimit) as error:
        raise _Undefined(str(error), None) from None
    finally:
        externs.salt = 0
    results = list(map(_any_nan, map(str, function.results), results))
    return {
        "panic": False,
        "effects": effects,
        "results": results,
        "memory": memory.hex(),
    }


def _any_nan(of, result):
    if of in _FLOAT_FORMATS:
        bits, number = _FLOAT_FORMATS[of]
        if math.isnan(struct.unpack(number, struct.pack(bits, result))[0]):
            return "NaN"
    return result


def compare(target, before, after, inputs):
    judged = False
    for given in inputs:
        with suppress(_Undefined):  # then the function promises nothing on this input
            old = _outcome(target, before, *given)
            if not (change := _change(old, target, after, given)):
                judged = True
            # A rule may settle `undefined`, so what depends on that may change.
            elif all(_outcome(target, before, *given, salt) == old for salt in _SALTS):
                return Verdict(True, symptom=change[0], detail=change[1], input=given)
    return Verdict(judged)


def _change(old, target, after, given):
    """The symptom and a line about it, if `after` does not do what `old` shows."""
    try:
        new = _outcome(target, after, *given)
    except _Undefined as error:
        message, as_panic = error.args
        return None if as_panic == old else ("new fault", message)
    for key, value in old.items():
        if new.get(key) != value:
            return key, f"{key}: {value} became {new.get(key)}"
    return None


def reads_spare_bits(target, function):
    """Whether a machine op reads a narrow generic value or phi, whose upper bits may be anything.

    The interpreter shows zeros there, and lowering rightly leaves others.
    """
    machine = target.definition.machine_ops if target.definition.registers else ()
    return any(
        0 < arg.type.size < 8 and arg.op not in machine and arg.op.name != "Arg"
        for node in function.nodes()
        if node.op in machine
        for arg in node.args
    )


def judge(target, rule, trial, must_fire=True, compare=compare):
    """Return None if the function is ill-formed to begin with."""
    try:
        before = target.parse(trial.function)
        target.check(before)
    except (dslc.CompileError, dslc.InvalidFunction):
        return None
    after, firings = before.copy(), []
    try:
        for name in trial.passes:
            if name == RULE:
                target.optimize(after, [rule], on_rule=partial(count_firing, firings))
                if must_fire and not firings:
                    return Verdict()
            elif name in _CLEAN_UPS or not reads_spare_bits(target, before):
                with suppress(dslc.NotLowered):
                    target.optimize(after, [name])
            target.check(after)
        return compare(target, before, after, trial.inputs)
    except (Loops, dslc.RewriteLoop):
        return Verdict(loops=True)
    except dslc.InvalidFunction as error:
        return Verdict(
            True, symptom=f"ill-formed ({error.faults[0].code})", detail=str(error)
        )
    except Exception as error:
        return Verdict(True, symptom="crash", detail=f"{type(error).__name__}: {error}")
