"""The bundled ops are Go's, none in scope is missing, and every generic one lowers."""

import csv
import itertools
import random
import re
from functools import cache

import pytest

import dslc
from dslc.model import types
from dslc.project.analysis import bundled
from tests import outcomes, samples
from tests.fuzz.draft import INTEGERS, WIDTHS, Draft, literal
from tests.fuzz.expressions import accesses_memory, kind_of
from tests.support import shared

RUNTIME_HOOKS = r"Lowered(WB|Get.*|PanicBounds.*|MemEq)"
# What dslc leaves out of Go's tables, by reason.
OUT_OF_SCOPE = {
    "generic": {
        "calls": r".*Call|SelectNAddr|ArgIntReg|ArgFloatReg|Defer|RetJmp|JumpTable",
        "aggregates": r"(Eq|Neq)(Inter|Slice)|Const(String|Interface|Slice)|Slice(Make|Ptr.*|Len|Cap)|Complex.*|String.*|IMake|ITab|IData|Struct.*|Array.*|Dereference|Move|Zero|MemEq",
        "helpers of 32-bit targets": r"Int64(Make|Hi|Lo)|(Add|Sub)32.*carry|Ctz64On32|Signmask|Zeromask",
        "runtime hooks": r".*WB|WBend|HasCPUFeature|Panic.*|Get.*|PubBarrier|Prefetch.*|Spectre.*",
        "symbols, frames and layout": r"Addr|LocalAddr|SP|SB|SPanchored|Var(Def|Live)|KeepAlive|PtrIndex",
        "the compiler's own marks": r"StoreReg|LoadReg|FwdRef|Unknown|InlMark|Clobber.*|Empty",
    },
    "ARM64": {
        "calls and jump tables": r"CALL.*|JUMPTABLE",
        "runtime hooks": RUNTIME_HOOKS,
        "bulk moves": r"Lowered(Zero|Move).*",
        "paired loads and stores": r"F?(LDP|STP).*",
        "conditional compares": r"CCM[PN].*",
    },
    "PPC64": {
        "calls": r"CALL.*",
        "runtime hooks": RUNTIME_HOOKS,
        "bulk moves": r"Lowered(Quad)?(Zero|Move).*",
    },
}
# Go's name for an op's payloads: the types of its auxint and its aux.
PAYLOADS = {
    "-": (None, None),
    "Bool": ("bool", None),
    "Int8": ("int8", None),
    "Int16": ("int16", None),
    "Int32": ("int32", None),
    "Int64": ("int64", None),
    "Float32": ("float32", None),
    "Float64": ("float64", None),
    "SymOff": ("int32", "Sym"),
    "Typ": (None, "Type"),
    "CCop": ("Op", None),
    "ARM64BitField": ("a record", None),
    "FlagConstant": ("a record", None),
}
GO_TYPES = {"int": "int64", "uintptr": "uint64", "byteptr": "ptr"}
MACHINES = [("ARM64", {}), *(("PPC64", {"power": power}) for power in (8, 9, 10))]
# A move that only gives an operand and the result one register is the allocator's.
TIE = re.compile(r"(mov|mr) \{\w+\}, \{\w+\}")
ADDRESS, MEMORY_SIZE = 8, 24


@cache
def go_rows(target):
    lines = shared("go-ops.tsv").read_text("utf-8").splitlines()
    return [
        row for row in csv.DictReader(lines, delimiter="\t") if row["target"] == target
    ]


def declaration(target, row):
    scope = bundled(target).scope
    return (scope.ops if row["kind"] == "op" else scope.blocks).get(row["name"])


def payload_name(payload):
    return payload and (
        "a record" if isinstance(payload.type, types.RecordType) else payload.type.name
    )


@pytest.mark.parametrize("target", OUT_OF_SCOPE)
def test_every_op_in_scope_is_declared_with_a_meaning(target):
    excused = re.compile("|".join(OUT_OF_SCOPE[target].values()))
    missing = []
    for row in go_rows(target):
        op = declaration(target, row)
        if op is None and not excused.fullmatch(row["name"]):
            missing.append(row["name"])
        elif op and op.target:
            assert all(instance.meaning for instance in op.instances), op
    assert not missing


@pytest.mark.parametrize("target", OUT_OF_SCOPE)
def test_ops_agree_with_go(target):
    differences = []
    for row in go_rows(target):
        op = declaration(target, row)
        if op is None or op.target is None:
            continue
        pairs = {
            "arity": (str(len(op.instances[0].operands)), row["args"]),
            "payloads": (
                (payload_name(op.auxint), payload_name(op.aux)),
                PAYLOADS[row["aux"]],
            ),
            "commutativity": (op.commutative, row["commutative"] == "yes"),
        }
        # Go gives PPC64's atomic loads a scalar default, which their tuples never use.
        fits = ("," in row["type"]) == bool(op.instances[0].result.kind.parts)
        if row["type"] != "-" and fits:
            parts = [
                GO_TYPES.get(part, part)
                for part in re.findall(r"\w+", row["type"].lower())
            ]
            pairs["default type"] = str(op.default_type), ",".join(parts)
        differences += [
            f"{op}: {what} {ours}, not {go}"
            for what, (ours, go) in pairs.items()
            if ours != go
        ]
    assert not differences, "\n".join(differences)


@pytest.mark.parametrize("target", ["ARM64", "PPC64"])
def test_an_op_that_go_lacks_is_one_instruction(target):
    """It counts as one in a function's cost, so no payload may need more."""
    scope, known = bundled(target).scope, {row["name"] for row in go_rows(target)}
    for op in (*scope.ops.values(), *scope.blocks.values()):
        # Atomics are retry loops in Go's table too, and no corpus has one.
        if (
            op.target == target
            and op.asm
            and op.name not in known
            and "Atomic" not in op.name
        ):
            steps = [s for s in op.asm.split("; ") if not TIE.fullmatch(s)]
            assert len(steps) == 1 and not op.instances[0].encodes, op


def edge_values(kind, rng):
    if kind == "bool":
        return [0, 1]
    if kind in INTEGERS:
        return [
            *samples.corners(WIDTHS[kind]),
            *rng.sample(samples.integer_edges(WIDTHS[kind]), 8),
            7,
            8,
            15,
            16,
            31,
            32,
            63,
            64,
            rng.getrandbits(WIDTHS[kind]),
        ]
    return samples.float_edges(WIDTHS[kind])


def one_op(op, instance, payload, rng):
    """Return the text of a function that applies `op` to its arguments, and its inputs."""
    draft = Draft(rng)
    slots = [slot for slot in instance.operands if kind_of(slot) != "mem"]
    args = [draft.param(kind_of(slot)) for slot in slots]
    aux = f"[{literal(op.auxint.type.name, payload)}]" if op.auxint else ""
    if instance.aux_kind:
        aux = f"{{{args[1].type}}}"
    mem = [draft.mem] * (len(instance.operands) - len(args))
    result = draft.emit(op.name, kind_of(instance.result), *args, *mem, aux=aux)
    results = draft.select(result) if isinstance(result.kind, tuple) else [result]
    text = draft.finish(op.name, [value for value in results if value.kind != "mem"])

    choices = [edge_values(arg.kind, rng) for arg in args]
    if accesses_memory(op):
        choices[0] = [0, ADDRESS]
    # The first few values of each list are its corners: all their combinations are tried.
    combinations = list(itertools.product(*(values[:5] for values in choices)))
    for _ in range(3 if len(choices) > 1 else 1):
        longest = max(map(len, choices), default=0)
        columns = [
            (
                rng.sample(values * longest, longest)
                if len(values) < longest
                else rng.sample(values, longest)
            )
            for values in choices
        ]
        combinations += zip(*columns, strict=True)
    combinations += (
        [(x, x) for x in choices[0]]
        if len(args) == 2 and args[0].kind == args[1].kind
        else []
    )
    inputs = []
    for combination in dict.fromkeys(combinations):
        memory = bytearray(rng.randbytes(MEMORY_SIZE))
        # So that a compare-and-swap swaps.
        if len(args) > 1 and mem and rng.getrandbits(1):
            memory[ADDRESS : ADDRESS + 8] = combination[1].to_bytes(8, "little")
        inputs.append((list(combination), bytes(memory)))
    return text, inputs


@pytest.mark.parametrize(
    "op", [op for op in bundled("generic").scope.ops.values() if op.target], ids=str
)
def test_generic_op_lowers_and_keeps_its_value(op):
    rng, generic = random.Random(op.name), dslc.load_target("generic")
    payloads = edge_values(op.auxint.type.name, rng) if op.auxint else [None]
    for instance, payload in itertools.product(op.instances, payloads):
        text, inputs = one_op(op, instance, payload, rng)
        trials = outcomes.trials(generic.parse(text), inputs)
        assert trials, f"no input is defined for\n{text}"
        for name, options in MACHINES:
            target = dslc.load_target(name, **options)
            function = target.parse(text)
            outcomes.lower(target, function)
            outcomes.expect(target, function, trials)
