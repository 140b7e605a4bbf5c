"""Random values: any generic op, on operands that meet its invariants."""

import re
from collections import defaultdict
from functools import cache

from dslc.model.expressions import traits
from dslc.project.analysis import bundled
from tests import samples
from tests.fuzz.draft import INTEGERS, WIDTHS, Draft, literal

MEMORY_SIZE = 384
POINTERS = 96  # pointer arguments are a little above this, so that they often overlap
CARRYING = ("Addcarry", "Subborrow")
# The families that most rules are about are drawn more often.
WEIGHTS = {
    "Add": 10, "Sub": 7, "Mul": 5, "Neg": 3, "And": 10, "Or": 8, "Xor": 6, "Com": 3,
    "Lshx": 9, "Rshx": 5, "RshUx": 9, "RotateLeft": 3, "ZeroExtto": 9, "SignExtto": 6,
    "Truncto": 9, "CondSelect": 5, "Load": 4, "CvtBoolToUint": 3, "Eq": 6, "Neq": 6,
    "Less": 5, "Leq": 5, "LessU": 5, "LeqU": 5, "Not": 3,
    "AddF": 4, "SubF": 4, "MulF": 4, "NegF": 4,
}  # fmt: skip


@cache
def family(op):
    return re.sub(r"\d+", "", op.name)


def kind_of(slot):
    kind = slot.kind
    return tuple(part.name for part in kind.parts) or kind.name


@cache
def makers():
    """For each kind, the families of ops that can give one, and their weights."""
    found = defaultdict(lambda: defaultdict(list))
    for op in bundled("generic").scope.ops.values():
        for instance in op.instances if op.target else ():
            result = kind_of(instance.result)
            for kind in (
                dict.fromkeys(result) if isinstance(result, tuple) else (result,)
            ):
                found[kind][family(op)].append((op, instance))
    return {
        kind: (
            list(by.values()),
            [WEIGHTS.get(name, 0.1 if "Atomic" in name else 0.6) for name in by],
        )
        for kind, by in found.items()
    }


@cache
def is_partial(instance):
    return "undefined" in traits(instance.meaning)


def accesses_memory(op):
    return "faults" in op.attributes


def related(rng, earlier, bits):
    """A constant that stands to an earlier one as the conditions of rules often ask."""
    c = rng.choice(earlier)
    n = c % bits
    return rng.choice((
        c, c, c + 1, c - 1, -c, ~c, bits - c, 1 << n, (1 << n) - 1, -1 << n, c * 2, c // 2,
        (1 << bits) - 1 >> n, c + 8, c - 8, c.bit_length(), c * rng.randrange(9),
    ))  # fmt: skip


class Expressions(Draft):
    def __init__(self, rng):
        super().__init__(rng)
        # Most of a function has one width, so that its values feed each other.
        self.theme = rng.choice((*INTEGERS, "int32", "int64", "int64"))
        self.inputs = defaultdict(list)
        self.pointers = []

    def chance(self, probability):
        return self.rng.random() < probability

    def some_kind(self):
        if self.chance(0.6):
            return self.theme
        return self.rng.choice(
            (*INTEGERS, *INTEGERS, "bool", "bool", "float32", "float64")
        )

    def number(self, bits):
        if self.constants and self.chance(0.3):
            return related(self.rng, self.constants, bits)
        return samples.integer(self.rng, bits)

    def constant(self, kind):
        if kind in INTEGERS:
            return self.const(kind, self.number(WIDTHS[kind]))
        if kind == "bool":
            return self.const(kind, self.chance(0.5))
        return self.const(kind, samples.floating(self.rng, WIDTHS[kind]))

    def leaf(self, kind):
        """A value that exists already, most often a recent one, or else an argument."""
        known = [value for value in self.scope[-10:] if value.kind == kind]
        if known and self.chance(0.5):
            return self.rng.choice(
                [value for value in known if not value.used] or known
            )
        inputs = self.inputs[kind]
        if self.chance(0.4 ** len(inputs)):
            inputs.append(self.param(kind))
            return inputs[-1]
        return self.rng.choice(inputs)

    def value(self, kind, depth):
        if depth <= 0 or self.chance(0.15):
            return self.leaf(kind)
        families, weights = makers()[kind]
        op, instance = self.rng.choice(self.rng.choices(families, weights)[0])
        result = self.apply(op, instance, depth)
        if isinstance(result, list):
            return self.rng.choice([part for part in result if part.kind == kind])
        return result

    def operand(self, kind, depth):
        return self.constant(kind) if self.chance(0.3) else self.value(kind, depth)

    def binary(self, stem, x, y, suffix=""):
        """Apply the op of a family that has the width of `x`. `y` may be a number."""
        if isinstance(y, int):
            y = self.const(x.kind, y)
        if stem in ("Add", "Mul", "And", "Or", "Xor", "Eq", "Neq") and self.chance(0.5):
            x, y = y, x
        kind = "bool" if stem in ("Eq", "Neq", "Less", "Leq") else x.kind
        return self.emit(f"{stem}{WIDTHS[x.kind]}{suffix}", kind, x, y)

    def shift(self, direction, x, count):
        """`direction` is Lsh, Rsh or RshU."""
        if isinstance(count, int):
            count = self.const("int64", count)
        op = f"{direction[:3]}{WIDTHS[x.kind]}{direction[3:]}x{WIDTHS[count.kind]}"
        return self.emit(op, x.kind, x, count, aux="[false]")

    def resize(self, x, kind, extension="ZeroExt"):
        old, new = WIDTHS[x.kind], WIDTHS[kind]
        if old == new:
            return x
        return self.emit(f"{'Trunc' if new < old else extension}{old}to{new}", kind, x)

    def apply(self, op, instance, depth):
        """Apply an op to random operands. A tuple comes back as a list of its parts."""
        args = []
        for slot in instance.operands:
            kind = kind_of(slot)
            if kind == "mem":
                continue
            if accesses_memory(op) and not args:
                args.append(self.address())
            elif slot.name == "n":
                args.append(self.count_for(WIDTHS[args[0].kind], kind, depth - 1))
            elif args and args[-1].kind == kind and self.chance(0.06):
                args.append(args[-1])
            elif args or (len(instance.operands) > 1 and self.chance(0.4)):
                args.append(self.operand(kind, depth - 1))
            else:
                args.append(self.value(kind, depth - 1))
        return self.safely(op, instance, args, self.payload(op))

    def payload(self, op):
        if op.auxint is None:
            return None
        kind = op.auxint.type.name
        if kind == "bool":
            return self.chance(0.25)
        if kind in INTEGERS:
            return self.number(WIDTHS[kind])
        return samples.floating(self.rng, WIDTHS[kind])

    def count_for(self, bits, kind, depth):
        """A count for a shift of `bits` bits."""
        match self.rng.randrange(8):
            case 0 | 1 | 2:
                return self.const(kind, self.rng.randrange(bits + 1))
            case 3:
                return self.constant(kind)
            case 4:
                return self.binary(
                    "And",
                    self.value(kind, depth),
                    self.rng.choice((bits - 1, 31, 63, 127)),
                )
            case 5:
                return self.binary(
                    "Sub", self.const(kind, bits), self.value(kind, depth)
                )
        return self.value(kind, depth)

    def safely(self, op, instance, args, payload):
        """Apply an op to `args`, memory aside, after making its result a defined one."""
        if accesses_memory(op) and op.name.startswith("Atomic"):  # it must be aligned
            mask = self.const("int64", -8)
            args[0] = self.emit("And64", "int64", args[0], mask, of="ptr")

        def emit():
            aux = f"[{literal(op.auxint.type.name, payload)}]" if op.auxint else ""
            if instance.aux_kind:
                aux = f"{{{args[1].type}}}"
            mem = [self.mem] * (len(instance.operands) - len(args))
            result = self.emit(op.name, kind_of(instance.result), *args, *mem, aux=aux)
            if not isinstance(result.kind, tuple):
                return result
            parts = self.select(result)
            parts[1].is_carry = family(op) in CARRYING
            return parts

        if instance.requires:
            self.meet_invariant(family(op), args, payload)
        if family(op) in ("Store", "Copysign") and not args[1].exact:
            args[1] = self.when(
                self.binary("Eq", args[1], args[1], "F"), lambda: args[1]
            )
        if is_partial(instance):
            return self.when(self.fits(args[0], instance.result.type), emit)
        return emit()

    def when(self, condition, make):
        """`make()` if the condition holds, and otherwise a constant."""
        return self.choose(
            condition, lambda: [make()], lambda made: [self.constant(made[0].kind)]
        )[0]

    def fits(self, x, integer):
        bits = WIDTHS[x.kind]
        low, high = (
            self.const(x.kind, samples.float_bits(n, bits))
            for n in (integer.min, integer.max + 1)
        )
        return self.emit(
            "AndB",
            "bool",
            self.binary("Leq", low, x, "F"),
            self.binary("Less", x, high, "F"),
        )

    def meet_invariant(self, name, args, bounded):
        """Change or guard `args`. Inputs that still break an invariant are passed over."""
        match name:
            case "Divu" if len(args) == 3:
                args[2] = self.nonzero(args[2])
                args[0] = self.binary("Mod", args[0], args[2], "u")
            case "Div" | "Divu" | "Mod" | "Modu" | "CtzNonZero":
                args[-1] = self.nonzero(args[-1])
            case "Lshx" | "Rshx" | "RshUx" if bounded:
                bits = WIDTHS[args[0].kind]
                if args[1].number is None or args[1].number >= bits:
                    args[1] = self.binary("And", args[1], bits - 1)
            case "Avgu":
                if self.chance(0.5):
                    args[0] = self.binary("Or", *args)
                else:
                    self.guard(self.binary("Leq", args[1], args[0], "U"))
            case _ if name in CARRYING:
                if args[2].number not in (0, 1) and not args[2].is_carry:
                    args[2] = self.binary("And", args[2], 1)

    def nonzero(self, x):
        if x.number:
            return x
        if x.number is None and self.chance(0.4):
            self.guard(self.binary("Neq", x, 0))
            return x
        return self.binary("Or", x, 1 << self.rng.randrange(WIDTHS[x.kind]))

    # Addresses

    def pointer(self):
        """A pointer with room on both sides."""
        if self.chance(0.3 ** len(self.pointers)):
            self.pointers.append(
                self.param(
                    "int64",
                    lambda rng: POINTERS + rng.choice((0, 0, 8, rng.randrange(12))),
                    "ptr",
                )
            )
            return self.pointers[-1]
        return self.rng.choice(self.pointers)

    def small(self, limit):
        """An argument below `limit`."""
        return self.param("int64", lambda rng: rng.randrange(limit))

    def index(self):
        """A number from -8 to 15."""
        if self.chance(0.3):
            return self.small(16)
        kind = self.rng.choice(INTEGERS)
        x = self.leaf(kind)
        if self.chance(0.3):
            return self.resize(
                self.shift("Rsh", x, WIDTHS[kind] - 4), "int64", "SignExt"
            )
        x = (
            self.binary("And", x, 15)
            if self.chance(0.7)
            else self.shift("RshU", x, WIDTHS[kind] - 4)
        )
        return self.resize(x, "int64")

    def offset(self, p, by):
        if isinstance(by, int):
            if self.chance(0.5):
                return self.emit("OffPtr", "int64", p, aux=f"[{by}]", of="ptr")
            by = self.const("int64", by)
        return self.emit("AddPtr", "int64", p, by, of="ptr")

    def address(self):
        if self.chance(0.08):
            # An offset at or past the limits of an instruction, from a pointer as far away.
            far = samples.signed(samples.integer(self.rng, 64), 64)
            p = self.param("int64", lambda rng: (POINTERS - far) % (1 << 64), "ptr")
            return self.offset(p, far)
        p = self.pointer()
        if self.chance(0.15):
            p = self.emit("NilCheck", "int64", p, self.mem, of="ptr")
        if self.chance(0.25):
            p = self.offset(
                p, self.binary("Mul", self.index(), self.rng.choice((1, 2, 4, 8)))
            )
        if self.chance(0.6):
            p = self.offset(p, self.rng.choice((1, 2, 4, 8)) * self.rng.randint(-1, 3))
        return p

    def load(self, kind, p):
        return self.emit("Load", kind, p, self.mem)

    def store(self, p, x):
        self.emit("Store", "mem", p, x, self.mem, aux=f"{{{x.type}}}")
