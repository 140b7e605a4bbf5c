"""Random functions: statements in the shapes that real code has and that rules look for."""

import random
from typing import NamedTuple

from tests import samples
from tests.fuzz.draft import INTEGERS, WIDTHS
from tests.fuzz.expressions import MEMORY_SIZE, makers
from tests.fuzz.patterns import Patterns
from tests.fuzz.ranges import COMPARISONS, ORDERS, Ranges

INPUTS = 8


class Case(NamedTuple):
    text: str
    inputs: list  # each is the arguments and the memory


def generate(seed):
    rng = random.Random(seed)
    function = Generator(rng)
    for _ in range(rng.choice((1, 1, 1, 2, 2, 3))):
        function.statement()
    # Returning whatever is unused keeps it live; returning more gives values a second use.
    results = [v for v in function.scope if not v.used or rng.random() < 0.03]
    text = function.finish(f"fuzz{seed}", results)
    return Case(text, [function.draw_input() for _ in range(INPUTS)])


class Generator(Patterns):
    nesting = 0

    def draw_input(self):
        """Arguments are often next to the function's constants, or to each other."""
        rng, args = self.rng, []
        for value, draw in self.params:
            bits = WIDTHS.get(value.kind)
            if draw:
                args.append(draw(rng))
            elif value.kind == "bool":
                args.append(rng.getrandbits(1))
            elif value.kind not in INTEGERS:
                args.append(samples.floating(rng, bits))
            elif (known := self.constants + args) and self.chance(0.3):
                near = rng.choice((1, 1, 1, -1)) * rng.choice(known) + rng.randint(
                    -1, 1
                )
                args.append(near % (1 << bits))
            else:
                args.append(samples.integer(rng, bits))
        return args, rng.randbytes(MEMORY_SIZE)

    def statement(self):
        flow = 0.3**self.nesting
        weights = {
            self.rule_shape: 24,
            self.expression: 18,
            self.bit_twiddling: 14,
            self.comparison: 12,
            self.memory_traffic: 6,
            self.effect: 2,
            self.gather: 4,
            self.scatter: 4,
            self.carry_chain: 3,
            self.rotation: 2,
            self.floats: 4,
            self.branch: 6 * flow,
            self.ranges: 8 * flow,
            self.counted_loop: 5 * flow,
        }
        self.rng.choices(list(weights), list(weights.values()))[0]()
        if self.scope and not self.scope[-1].used and self.chance(0.4):
            self.consume(self.scope[-1])

    def consume(self, x):
        """Feed a value to one of the users that machines fold their operands into."""
        rng = self.rng
        if x.kind == "bool":
            self.decide(x)
        elif x.kind not in INTEGERS:
            if x.exact:
                self.store(self.address(), x)
        elif self.chance(0.25):
            self.store(self.address(), self.resize(x, rng.choice((x.kind, *INTEGERS))))
        elif self.chance(0.3):
            wide = self.resize(x, "int64", self.extension())
            self.binary(
                rng.choice(("Add", "Sub", "Mul")), self.operand("int64", 0), wide
            )
        else:
            stem, suffix = rng.choice((*COMPARISONS, *COMPARISONS[-2:]))
            near_zero = self.const(x.kind, rng.choice((0, 0, 0, 1, -1)))
            self.decide(self.binary(stem, *rng.sample((x, near_zero), 2), suffix))
            x.used = self.chance(0.8)  # or else it is returned too

    def floats(self):
        kind = self.rng.choice(("float32", "float64", "float64"))
        if self.chance(0.3):
            # The same bits as an integer and as a float.
            p, kinds = self.address(), self.rng.sample((kind, f"int{WIDTHS[kind]}"), 2)
            if (x := self.operand(kinds[0], 0)).exact:
                self.store(p, x)
            self.load(kinds[1], p)
        x = self.value(kind, 2)
        if self.chance(0.5):
            y = self.const(kind, 0) if self.chance(0.4) else self.operand(kind, 1)
            stem = self.rng.choice(("Eq", "Neq", "Less", "Leq"))
            condition = self.binary(stem, *self.rng.sample((x, y), 2), "F")
            self.decide(
                self.emit("Not", "bool", condition) if self.chance(0.3) else condition
            )

    def expression(self):
        self.value(self.some_kind(), self.rng.choice((2, 2, 3)))

    # Bits

    def bit_step(self, x, kind):
        """Shift, mask, extend or rotate `x` by a constant, and end as a `kind`."""
        rng, bits = self.rng, WIDTHS[x.kind]
        count = rng.choice(
            (
                rng.randrange(bits),
                rng.randrange(0, bits, 8),
                bits - 1,
                self.number(bits) % bits,
            )
        )
        match rng.randrange(9):
            case 0 | 1 | 2 | 3:
                x = self.shift(
                    rng.choice(("Lsh", "Lsh", "Rsh", "RshU", "RshU")), x, count
                )
            case 4 | 5:
                x = self.binary(
                    "And", x, rng.choice((samples.ones(rng, bits), self.number(bits)))
                )
            case 6:
                x = self.emit(
                    f"RotateLeft{bits}", x.kind, x, self.const("int64", count)
                )
            case _:
                x = self.resize(x, rng.choice(INTEGERS), self.extension())
        return self.resize(x, kind, self.extension())

    def extension(self):
        return self.rng.choice(("ZeroExt", "ZeroExt", "SignExt"))

    def bit_field(self, kind):
        x = self.value(
            kind if self.chance(0.7) else self.rng.choice(INTEGERS), self.chance(0.25)
        )
        for _ in range(self.rng.choice((0, 1, 1, 2))):
            x = self.bit_step(x, x.kind)
        return self.bit_step(x, kind) if self.chance(0.85) else self.resize(x, kind)

    def bit_twiddling(self):
        x = self.bit_field(self.theme)
        while self.chance(0.55):
            stem = self.rng.choice(("Add", "Sub", "And", "Or", "Or", "Xor", "Mul"))
            y = self.bit_field(x.kind) if self.chance(0.6) else self.operand(x.kind, 0)
            if self.chance(0.15):
                y = self.emit(
                    f"{self.rng.choice(('Com', 'Neg'))}{WIDTHS[y.kind]}", y.kind, y
                )
            x = self.binary(stem, *self.rng.sample((x, y), 2))
            if self.chance(0.3):
                x = self.bit_step(x, self.rng.choice((x.kind, *INTEGERS)))
        if self.chance(0.15):
            self.store(self.address(), x)

    def rotation(self):
        """Two shifts that make a rotate, or nearly do."""
        x, bits = self.leaf(self.theme), WIDTHS[self.theme]
        y = x if self.chance(0.7) else self.leaf(self.theme)
        if self.chance(0.5):
            left = self.rng.randrange(bits)
            right = bits - left + self.chance(0.1)
        else:
            left = self.leaf(self.rng.choice(INTEGERS))
            if self.chance(0.6):
                left = self.binary("And", left, bits - 1)
            right = self.binary(
                "Sub", self.const(left.kind, self.rng.choice((bits, bits, 0))), left
            )
            if self.chance(0.4):
                right = self.binary("And", right, bits - 1)
        left, right = self.rng.sample((left, right), 2)
        stem = self.rng.choice(("Or", "Or", "Xor", "Add"))
        self.binary(stem, self.shift("Lsh", x, left), self.shift("RshU", y, right))

    def carry_chain(self):
        name = self.rng.choice(("Add64carry", "Sub64borrow"))
        carry = (
            self.const("int64", self.chance(0.2)) if self.chance(0.7) else self.small(2)
        )
        for _ in range(self.rng.randint(1, 4)):
            if self.chance(0.1):
                name = self.rng.choice(("Add64carry", "Sub64borrow"))
            limbs = [
                (
                    self.const("int64", 0)
                    if self.chance(0.15)
                    else self.operand("int64", self.chance(0.2))
                )
                for _ in range(2)
            ]
            _, carry = self.select(self.emit(name, ("int64", "int64"), *limbs, carry))
            if self.chance(0.1):
                self.condition()  # which takes the flags
        if self.chance(0.3):
            self.binary(
                self.rng.choice(("Add", "Sub", "Eq")), self.operand("int64", 0), carry
            )

    # Conditions

    def condition(self):
        if self.chance(0.25):
            return self.value("bool", 2)
        kind = self.theme if self.chance(0.7) else self.rng.choice(INTEGERS)
        x = (
            self.bit_field(kind)
            if self.chance(0.3)
            else self.value(kind, self.chance(0.6))
        )

        def compare():
            y = (
                self.const(kind, 0)
                if self.chance(0.3)
                else (
                    self.constant(kind)
                    if self.chance(0.5)
                    else self.value(kind, self.chance(0.3))
                )
            )
            stem, suffix = self.rng.choice(COMPARISONS)
            return self.binary(stem, *self.rng.sample((x, y), 2), suffix)

        first = compare()
        match self.rng.randrange(10):
            case 0:
                return self.emit(
                    self.rng.choice(("AndB", "OrB")), "bool", first, compare()
                )
            case 1:  # && or ||, as branches
                short = self.const("bool", self.chance(0.5))
                return self.choose(first, lambda: [compare()], lambda _: [short])[0]
            case 2:
                return self.emit("Not", "bool", first)
        return first

    def comparison(self):
        self.decide(self.condition())

    def decide(self, condition):
        """Use a condition in a select, a branch or a sum."""
        kind = self.theme
        x = self.operand(kind, self.chance(0.3))
        y = self.rng.choice((
            lambda: self.operand(kind, 0),
            lambda: self.const(kind, self.rng.randint(-1, 1)),
            lambda: self.binary("Add", x, self.rng.choice((1, -1))),
            lambda: self.emit(f"{self.rng.choice(('Com', 'Neg'))}{WIDTHS[kind]}", kind, x),
        ))()  # fmt: skip
        x, y = self.rng.sample((x, y), 2)
        match self.rng.randrange(6):
            case 0 | 1:
                self.emit("CondSelect", kind, x, y, condition)
            case 4:  # a store keeps the branch from becoming a select
                self.choose(
                    condition, lambda: self.store(self.pointer(), x) or [], list
                )
            case 2 | 3:
                self.choose(condition, lambda: [x], lambda _: [y])
            case _:
                bit = self.resize(self.emit("CvtBoolToUint8", "int8", condition), kind)
                self.binary(
                    self.rng.choice(("Add", "Sub", "And", "Xor", "Mul")), x, bit
                )

    # Memory

    def memory_traffic(self):
        """Loads and stores of mixed widths at a few addresses that may overlap."""
        addresses = [self.address() for _ in range(self.rng.randint(1, 2))]
        for _ in range(self.rng.randint(2, 4)):
            p = self.rng.choice(addresses)
            if self.chance(0.4):
                p = self.offset(
                    p, self.rng.choice((1, 2, 3, 4, 4, 7, 8, 8, -1, -4, -8))
                )
            kind = self.some_kind()
            kind = "int8" if kind == "bool" else kind
            if self.chance(0.5):
                self.load(kind, p)
            elif (x := self.operand(kind, self.chance(0.3))).exact:
                self.store(p, x)

    def effect(self):
        families, _ = makers()["mem"]
        self.apply(*self.rng.choice(self.rng.choice(families)), 2)

    def slice(self, size, at_end):
        """A pointer and a length. If `at_end`, an access that overtakes its check faults."""
        lengths = []

        def draw_length(rng):
            lengths.append(rng.choice((24, 24, rng.randrange(4), rng.randrange(12))))
            return lengths[-1]

        length = self.param("int64", draw_length)
        if not at_end:
            return self.address(), length
        return (
            self.param("int64", lambda _: MEMORY_SIZE - size * lengths[-1], "ptr"),
            length,
        )

    def adjacent(self):
        """Choose a wide kind and a narrow one, and yield each piece's address and shift.

        As in `encoding/binary`, with bounds checks, and now and then with a flaw that
        makes merging the pieces wrong.
        """
        rng = self.rng
        narrow, wide = sorted(rng.sample(INTEGERS, 2), key=WIDTHS.get)
        size = WIDTHS[narrow] // 8
        most = WIDTHS[wide] // WIDTHS[narrow]
        count = rng.choice((2, min(4, most), most))
        index = self.small(8) if self.chance(0.3) else None
        checks = rng.choice(("none", "first", "each", "each"))
        base, length = self.slice(size, at_end=checks == "each" and self.chance(0.6))
        big_endian, backwards = self.chance(0.4), self.chance(0.25)
        lowest = rng.choice((0, 0, 0, rng.randrange(WIDTHS[wide])))
        flawed = rng.randrange(count) if self.chance(0.3) else None

        def position(i):
            return self.binary("Add", index, i) if index else self.const("int64", i)

        def pieces():
            if checks == "first":
                self.guard(self.emit("IsInBounds", "bool", position(count - 1), length))
            for i in reversed(range(count)) if backwards else range(count):
                shift = lowest + 8 * size * (count - 1 - i if big_endian else i)
                match rng.randrange(4) if i == flawed else None:
                    case 0:
                        shift += rng.choice((1, 8))
                    case 1:
                        i += 1
                    case 2:
                        self.store(
                            self.offset(base, rng.randrange(8)), self.leaf(narrow)
                        )
                    case 3:
                        self.load(narrow, self.address())
                at = position(i)
                if checks == "each":
                    self.guard(self.emit("IsInBounds", "bool", at, length))
                yield self.offset(base, self.binary("Mul", at, size)), shift

        return narrow, wide, pieces()

    def gather(self):
        narrow, wide, pieces = self.adjacent()
        stem = self.rng.choice(("Or", "Or", "Or", "Add", "Xor"))
        whole = self.leaf(wide) if self.chance(0.15) else None
        for p, shift in pieces:
            piece = self.resize(
                self.load(narrow, p),
                wide,
                "SignExt" if self.chance(0.04) else "ZeroExt",
            )
            piece = self.shift("Lsh", piece, shift) if shift else piece
            whole = self.binary(stem, whole, piece) if whole else piece

    def scatter(self):
        narrow, wide, pieces = self.adjacent()
        whole, source = self.value(wide, self.chance(0.3)), self.pointer()
        contents = self.rng.choice(
            ("parts", "parts", "parts", "constants", "zeros", "copy", "any")
        )
        direction = self.rng.choice(("RshU", "RshU", "Rsh"))
        for p, shift in pieces:
            match contents:
                case "parts":
                    x = self.resize(
                        self.shift(direction, whole, shift) if shift else whole, narrow
                    )
                case "copy":
                    x = self.load(narrow, self.offset(source, shift // 8))
                case "zeros":
                    x = self.const(narrow, 0)
                case "constants":
                    x = self.constant(narrow)
                case _:
                    x = self.leaf(narrow)
            self.store(p, x)

    # Control flow

    def body(self):
        """Add a statement or two, and return the values that nothing has used."""
        depth = len(self.scope)
        self.nesting += 1
        for _ in range(self.rng.choice((1, 1, 2))):
            self.statement()
        self.nesting -= 1
        return [value for value in self.scope[depth:] if not value.used]

    def ranges(self):
        Ranges(self).build()

    def branch(self):
        if self.chance(0.15):
            self.guard(self.condition(), self.chance(0.5))
        else:
            self.branch_on(self.condition())

    def branch_on(self, condition):
        def otherwise(ours):
            if self.chance(0.3):
                self.body()
            return [self.leaf(value.kind) for value in ours]

        self.choose(
            condition, lambda: self.body() or [self.constant(self.theme)], otherwise
        )

    def counted_loop(self):
        kind = self.rng.choice(("int64", "int64", self.theme))
        limit = (
            self.const(kind, self.rng.randrange(5))
            if self.chance(0.4)
            else self.binary("And", self.leaf(kind), 3)
        )
        carried = [
            self.operand(self.some_kind(), 0) for _ in range(self.rng.randint(1, 2))
        ]
        stem, suffix = self.rng.choice((*ORDERS, ("Neq", "")))
        down = stem == "Less" and self.chance(0.3)
        zero = self.const(kind, 0)

        def test(phis):
            return self.binary(
                stem, *((zero, phis[0]) if down else (phis[0], limit)), suffix
            )

        def step(phis):
            counter, *values = phis
            if kind == "int64" and self.chance(0.4):
                if self.chance(0.5):
                    self.guard(
                        self.emit(
                            "IsInBounds",
                            "bool",
                            counter,
                            self.rng.choice((limit, self.small(8))),
                        )
                    )
                p = self.offset(
                    self.pointer(), self.binary("Mul", counter, WIDTHS[self.theme] // 8)
                )
                self.store(
                    p,
                    self.binary("Add", self.load(self.theme, p), self.leaf(self.theme)),
                )
            made = self.body()
            # Now and then the carried values swap, which phis must do at once.
            if values[0].kind == values[-1].kind and self.chance(0.2):
                values.reverse()
            for index, value in enumerate(values):
                for new in made:
                    if new.kind == value.kind and not new.used:
                        values[index] = (
                            self.binary("Xor", values[index], new)
                            if new.kind in INTEGERS
                            else new
                        )
            return [self.binary("Sub" if down else "Add", counter, 1), *values]

        for phi in self.loop([limit if down else zero, *carried], test, step):
            phi.used = False
