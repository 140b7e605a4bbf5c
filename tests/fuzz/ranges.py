"""Branches and loops over a few related values, for rules that reason from what dominates."""

from tests import samples
from tests.fuzz.draft import INTEGERS, WIDTHS, Value

ORDERS = (("Less", ""), ("Leq", ""), ("Less", "U"), ("Leq", "U"))
COMPARISONS = (*ORDERS, ("Eq", ""), ("Neq", ""))


class Ranges:
    """Each method takes the terms in scope and a running digest, and returns the digest."""

    def __init__(self, draft):
        self.draft, self.rng = draft, draft.rng
        # Narrow values reach the ends of their range most easily.
        self.kind = self.rng.choice(("int8", "int64", draft.theme))
        self.bits = WIDTHS[self.kind]
        self.anchors = [
            0,
            self.rng.choice(samples.corners(self.bits)),
            draft.number(self.bits),
        ]

    def build(self):
        terms = [self.draft.leaf(self.kind) for _ in range(self.rng.randint(1, 3))]
        self.region(terms, self.draft.const(self.kind, 0), self.rng.randint(1, 3))

    def constant(self):
        return self.draft.const(
            self.kind,
            self.rng.choice(self.anchors) + self.rng.choice((0, 0, 0, 1, -1, 2, -3, 8)),
        )

    def term(self, terms):
        draft, x = self.draft, self.rng.choice((terms[-1], *terms))
        match self.rng.randrange(12):
            case 0 | 1:
                return draft.binary("Add", x, self.rng.choice((1, -1, 1, -1, 2, 7, -4)))
            case 2:
                return draft.binary(
                    self.rng.choice(("Add", "Sub", "Sub")), x, self.rng.choice(terms)
                )
            case 3 if draft.chance(0.5):
                return draft.bit_step(x, self.kind)
        return x

    def condition(self, terms):
        other = self.constant() if self.draft.chance(0.55) else self.term(terms)
        stem, suffix = self.rng.choice(COMPARISONS)
        return self.draft.binary(
            stem, *self.rng.sample((self.term(terms), other), 2), suffix
        )

    def region(self, terms, digest, depth):
        if depth:
            step = self.rng.choice((self.branch, self.branch, self.merge, self.loop))
            return step(terms, digest, depth - 1)
        for _ in range(self.rng.randint(1, 2)):
            digest = self.draft.binary(
                "Add", self.draft.binary("Mul", digest, 3), self.probe(terms)
            )
        return digest

    def probe(self, terms):
        """Something that a known range would simplify."""
        draft = self.draft
        match self.rng.randrange(10):
            case 0:
                x = draft.bit_step(self.term(terms), self.kind)
            case 1 | 2 | 3 | 4:
                x = draft.shape_by_place(terms)
            case _:
                x = None
        if not isinstance(x, Value) or x.kind not in INTEGERS:
            if not isinstance(x, Value) or x.kind != "bool":
                x = self.condition(terms)
            x = draft.emit("CvtBoolToUint8", "int8", x)
        return draft.resize(x, self.kind)

    def branch(self, terms, digest, depth):
        def arm(shallow):
            return [digest if shallow else self.region(terms, digest, depth)]

        shallow = self.rng.randrange(3)
        return self.draft.choose(
            self.condition(terms),
            lambda: arm(shallow == 0),
            lambda _: arm(shallow == 1),
        )[0]

    def merge(self, terms, digest, depth):
        """A phi, such as a clamp."""

        def arm(_=None):
            return [self.constant() if self.draft.chance(0.4) else self.term(terms)]

        return self.region(
            [*terms, *self.draft.choose(self.condition(terms), arm, arm)], digest, depth
        )

    def loop(self, terms, digest, depth):
        """A counter that may overflow or never stop, so a second one ends the loop."""
        draft, rng = self.draft, self.rng
        start = self.constant() if draft.chance(0.5) else self.term(terms)
        step = rng.choice((1, 1, 1, -1, -1, 2, -3, 1 << self.bits - 2))

        def body(phis):
            fuel, counter, digest = phis
            inner = [start, counter] if draft.chance(0.3) else [*terms, counter]
            if draft.chance(0.3):
                digest = self.region(inner, digest, 0)
            stem, suffix = rng.choice(COMPARISONS)
            limit = self.constant() if draft.chance(0.5) else rng.choice(terms)
            leave(draft.binary(stem, *rng.sample((counter, limit), 2), suffix), digest)
            digest = self.region(inner, digest, min(depth, 1))
            return [
                draft.binary("Add", fuel, -1),
                draft.binary("Add", counter, step),
                digest,
            ]

        def leave(unless, digest):
            """Panic, with the digest in memory, where it is still compared."""
            enter, holds = draft.fork(unless), draft.chance(0.8)
            enter(not holds)
            with draft.nested():
                draft.store(draft.pointer(), digest)
            draft.block.end = ["Exit", draft.mem.name]
            enter(holds)

        initial = [draft.const("int8", 4), start, digest]
        _, counter, digest = draft.loop(
            initial, lambda phis: draft.binary("Neq", phis[0], 0), body
        )
        digest.used = False
        return (
            self.region([*terms, counter], digest, 0) if draft.chance(0.3) else digest
        )
