"""Two small targets written by hand, so that the runtime is tested without the compiler."""

import textwrap
from typing import NamedTuple

from dslc.errors import Panic
from dslc.ssa import kinds, payloads, types
from dslc.ssa.kinds import BOOL, FLOAT32, FLOAT64, INT8, INT64, MEM, tuple_of
from dslc.ssa.meanings import Meanings
from dslc.ssa.ops import Op, Signature
from dslc.ssa.ruleset import RuleSet
from dslc.ssa.target import INTERFACE, define

MASK = (1 << 64) - 1
MEANINGS, MACHINE_MEANINGS = Meanings(), Meanings()
OPS, MACHINE_OPS = {}, {}


class Field(NamedTuple):
    lsb: int
    width: int


def declare(name, operands, result, meaning=None, *, machine=False, **attributes):
    op = Op(name, Signature(tuple(operands), result), **attributes)
    (MACHINE_OPS if machine else OPS)[name] = op
    if meaning:
        (MACHINE_MEANINGS if machine else MEANINGS).of(op)(meaning)
    return op


def read(memory, at, size):
    if at + size > len(memory):
        raise Panic("outside memory")
    return int.from_bytes(memory[at : at + size], "little")


def write(memory, at, size, value):
    read(memory, at, size)
    memory[at : at + size] = (value & (1 << 8 * size) - 1).to_bytes(size, "little")
    return memory


PAIR = (INT64, INT64)
Const = declare("Const", [], INT64, lambda c, _: c & MASK, auxint=payloads.INT64)
Add = declare("Add", PAIR, INT64, lambda c, _, x, y: x + y & MASK, commutative=True)
Sub = declare("Sub", PAIR, INT64, lambda c, _, x, y: x - y & MASK)
Neg = declare("Neg", [INT64], INT64, lambda c, _, x: -x & MASK)
Less = declare("Less", PAIR, BOOL, lambda c, _, x, y: x < y)
Not = declare("Not", [BOOL], BOOL, lambda c, _, x: not x & 0xFF)
declare("Split", [INT64], tuple_of(*PAIR), lambda c, _, x: (x >> 32, x & 0xFFFFFFFF))
Load = declare("Load", [INT64, MEM], INT64, lambda c, _, p, m: read(m, p, 8))
declare("Swap", [*PAIR, MEM], tuple_of(INT64, MEM))
declare("Print", [INT64], kinds.VOID, lambda c, _, x: None, effect=True)
declare("Neg32F", [FLOAT32], FLOAT32, lambda c, _, x: x ^ 1 << 31)
declare("Shift", [INT64], INT64, auxint=payloads.INT8, valid=lambda n, *_: 0 <= n < 64)

Store = OPS["Store"] = Op(
    "Store",
    *[Signature((INT64, kind, MEM), MEM, kind) for kind in (INT64, INT8)],
    aux=payloads.TYPE,
)
MEANINGS.of(Store, 0)(lambda c, _, p, x, m: write(m, p, 8, x))
MEANINGS.of(Store, 1)(lambda c, _, p, x, m: write(m, p, 1, x))

OPS["Tensor"] = TENSOR = kinds.opaque("Tensor")
declare(
    "Join",
    [TENSOR],
    TENSOR,
    lambda c, glue, *parts: glue.join(parts),
    aux=payloads.OBJECT,
    variadic=True,
)
FIELD = payloads.Record(Field, payloads.INT64, payloads.INT64)
for name, payload in {
    "F32": payloads.FLOAT32,
    "F64": payloads.FLOAT64,
    "Byte": payloads.UINT8,
    "Bool": payloads.BOOL,
    "Text": payloads.STRING,
    "Symbol": payloads.SYM,
    "Type": payloads.TYPE,
    "Op": payloads.OP,
    "Object": payloads.OBJECT,
    "Field": FIELD,
    "Enum": payloads.Enum("Relu", "Tanh"),
    "Tuple": payloads.Tuple(FIELD, payloads.STRING, payloads.TYPE),
}.items():
    declare(f"Has{name}", [], INT64, aux=payload)
declare("Offset", [], INT64, auxint=payloads.optional(payloads.INT32))

MACHINE_OPS["reg"] = REG = kinds.integer_register("reg")
MACHINE_OPS["freg"] = FREG = kinds.float_register("freg")
ORDER, FULL = kinds.flags("Order"), kinds.flags("Full", "Order")
for name, operands, result, meaning, attributes in [
    ("LI", [], REG, lambda c, _: c & MASK, {"auxint": payloads.INT64}),
    ("ADD", [REG, REG], REG, lambda c, _, x, y: x + y & MASK, {}),
    ("HIGH", [REG], REG, lambda c, _, x: x >> 8, {}),
    ("BITS", [FLOAT64], REG, lambda c, _, x: x, {}),
    ("CMP", [REG, REG], ORDER, None, {}),
    ("ADDS", [REG, REG], tuple_of(REG, FULL), None, {}),
    ("CSEL", [REG, REG, ORDER], REG, None, {}),
    ("CARRY", [FULL], REG, None, {}),
    ("ADDE", [REG, REG, REG], tuple_of(REG, REG), None, {"carry": True}),
    ("ADDC", [REG, REG], tuple_of(REG, REG), None, {"carry": True}),
    ("SUBE", [REG, REG, REG], tuple_of(REG, REG), None, {"carry": True, "reads_carry": True}),
    ("ANDI", [REG], REG, None, {"overwrites_flags": True}),
    ("SRA", [REG], REG, None, {"overwrites_carry": True}),
    ("CMPload", [REG, MEM], ORDER, None, {}),
    ("LT", [ORDER], BOOL, None, {"successors": 2}),
    ("TBZ", [REG], BOOL, lambda n, _, x: not x >> n & 1, {"successors": 2, "auxint": payloads.INT64}),
]:  # fmt: skip
    declare(name, operands, result, meaning, machine=True, **attributes)

LOWER = RuleSet("lower")


@LOWER.on(Add)
def lower_add(v, config):
    v.op = MACHINE_OPS["ADD"]
    return "(Add ...) => (ADD ...)"


def modules(ops, meanings):
    spaces = {"ops": ops, "meanings": {"MEANINGS": meanings}, "lower": {"RULES": LOWER}}
    return spaces.__getitem__


TOY = define(
    INTERFACE, "toy", modules(OPS, MEANINGS), pipeline=("cse", "deadcode")
).load()
MACHINE = define(
    INTERFACE,
    "machine",
    modules(MACHINE_OPS, MACHINE_MEANINGS),
    base=TOY.definition,
    options={"level": (2, (1, 2)), "fast": (False, ())},
    passes={"lower": "lower"},
    pipeline=("cse", "deadcode", "lower", "lowered", "schedule"),
).load()


def source(body, header="f func(int64, int64) (int64)"):
    """A function whose entry starts with the memory v1 and the arguments v2 and v3."""
    start = "v1 = InitMem <mem>\nv2 = Arg <int64> [0] {x}\nv3 = Arg <int64> [1] {y}\n"
    return f"{header}\nb1:\n{start}{textwrap.dedent(body).strip()}\n"


def returning(value, memory="v1", number=99):
    return f"\nv{number} = MakeResult <int64,mem> {value} {memory}\nRet v{number}\n"


def function(body, target=TOY):
    func = target.parse(source(body))
    target.check(func)
    return func


def lines(func):
    """The printed lines, without the header and the values that `source` adds."""
    every = [line.strip() for line in str(func).splitlines()[2:]]
    return [line for line in every if line.split()[0] not in ("v1", "v2", "v3")]


def constant(block, value):
    wrapped = (value + (1 << 63) & MASK) - (1 << 63)
    return block.new(Const, types.INT64, (), wrapped)
