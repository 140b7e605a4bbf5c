"""All that the fuzzer knows of dslc: its commands, `compile_rules`, and a target's ops."""

import gc
import io
import json
import signal
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from functools import cache
from unittest.mock import patch

import dslc
import dslc.cli
from dslc.verify.jobs import _TargetPlanner

OWN, OPS_FILE = "own", "own.ops"
SECONDS_A_PROOF = 0.5
_NUMBERS = "0 0 0 1 1 1 -1 -1 2 2 3 4 5 7 8 8 16 31 32 63 64 127 -128 255 -2 0x7fffffff"
_PAYLOADS = [
    *_NUMBERS.split(),
    *["-0x80000000", "-0x8000000000000000", "true", "false", "-0.0", "0.5", "NaN"],
    *[
        "Equal",
        "NotEqual",
        "LessThan",
        "GreaterEqualU",
        "lsb=0,width=8",
        "lsb=3,width=5",
    ],
]
_OBJECTS = ["0.0", "-0.0", "0", "False", "1", "1.0", "(0.0,)", "(-0.0,)", "'a'"]


@dataclass(frozen=True)
class Signature:
    """A kind is a set of type names, a tuple of kinds, or None for any type."""

    operands: tuple
    result: object
    aux: object


@dataclass(frozen=True)
class Op:
    name: str
    signatures: tuple
    variadic: bool
    successors: int | None
    effect: bool
    auxints: tuple  # payloads that it can hold, as text
    auxes: tuple


def _kind(kind):
    if kind and kind.parts:
        return tuple(map(_kind, kind.parts))
    return frozenset(map(str, kind.types)) or None if kind else None


def _payloads(payload, target):
    if payload is None:
        return ()
    held = []
    for text in _OBJECTS if payload.opaque else _PAYLOADS:
        with suppress(ValueError):
            if payload.holds(payload.parse(text, target.definition)):
                held.append(text)
    return tuple(held)


def _describe(op, target):
    signatures = tuple(
        Signature(tuple(map(_kind, each.operands)), _kind(each.result), _kind(each.aux))
        for each in op.signatures
    )
    auxes = _payloads(op.aux, target) if op.aux and not op.aux.optional else ()
    auxints = _payloads(op.auxint, target)
    return Op(
        op.name, signatures, op.variadic, op.successors, op.effect, auxints, auxes
    )


@cache
def bundled_ops(name):
    return ops_of(dslc.load_target(name), None)


def ops_of(target, base):
    """Describe the ops and blocks of `target`, which is or extends the bundled `base`."""
    known = bundled_ops(base) if base else {}
    every = {**target.ops, **target.blocks}
    return {
        name: known.get(name) or _describe(op, target) for name, op in every.items()
    }


def command(folder, *words):
    """Run dslc with `--json` in this process. Return its exit status and its records."""
    output, status = io.StringIO(), 0
    thresholds, on_pipe = gc.get_threshold(), signal.getsignal(signal.SIGPIPE)
    with (
        chdir(folder),
        patch.object(sys, "argv", ["dslc", *words, "--json"]),
        redirect_stdout(output),
        redirect_stderr(io.StringIO()) as errors,
    ):
        try:
            dslc.cli.main()
        except SystemExit as stop:
            status = stop.code
        finally:
            gc.set_threshold(*thresholds)
            signal.signal(signal.SIGPIPE, on_pipe)
    if status not in (0, 1):
        raise RuntimeError(f"`dslc {words[0]}` could not run: {errors.getvalue()}")
    return status, [json.loads(line) for line in output.getvalue().splitlines()]


def write_project(folder, base, declarations):
    """Write a target, and return its name: that of `base`, if it declares nothing."""
    folder.mkdir(parents=True, exist_ok=True)
    if base and not declarations:
        return base
    extends = f'extends = "{base}"\n' if base else ""
    (folder / "pyproject.toml").write_text('[tool.dslc]\nrules = "."\n')
    (folder / "targets.toml").write_text(f'[{OWN}]\n{extends}ops = ["{OPS_FILE}"]\n')
    (folder / OPS_FILE).write_text("".join(f"{line}\n" for line in declarations))
    return OWN


def refused_lines(folder):
    """The lines of the project's declarations that have a static error."""
    _, records = command(folder, "check")
    return {record["line"] for record in records if record["severity"] == "error"}


def verify(folder, target, files, limit):
    """A rule that takes long is stopped early, and so is `unknown`."""
    set_timer, op_job = signal.setitimer, _TargetPlanner._op_job

    def sooner(timer, seconds, *interval):
        return set_timer(timer, min(seconds, limit), *interval)

    def unless_arith(planner, op):
        """To prove at each width that those ops commute takes several seconds."""
        return None if op.name.startswith("arith.") else op_job(planner, op)

    with (
        patch.object(signal, "setitimer", sooner),
        patch.object(_TargetPlanner, "_op_job", unless_arith),
    ):
        words = "--no-cache", "--jobs", "1", "--target", target
        return command(folder, "verify", "--no-mends", *words, *files)


def load(folder, name):
    with chdir(folder), patch.object(sys, "path", sys.path.copy()):
        return dslc.compile_rules(text="", target=name).target


def compile_text(text, target):
    """Return the pass, or None if the text has a static error."""
    try:
        return dslc.compile_rules("r.rules", target, text=text)
    except dslc.CompileError:
        return None
