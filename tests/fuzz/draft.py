"""A function under construction, and the control flow that can be added to it."""

from contextlib import contextmanager
from dataclasses import dataclass, field

from dslc.ssa import arith
from tests import samples

WIDTHS = {
    "int8": 8,
    "int16": 16,
    "int32": 32,
    "int64": 64,
    "float32": 32,
    "float64": 64,
}
INTEGERS = ("int8", "int16", "int32", "int64")


@dataclass(eq=False, slots=True)
class Value:
    name: str
    kind: str | tuple  # a key of WIDTHS, "bool", "mem", or a tuple of those
    type: str
    used: bool = False
    # Arithmetic may give any NaN, so the bits of such a float must not be looked at.
    exact: bool = True
    number: int | None = None  # an integer constant's bits
    is_carry: bool = False


@dataclass(eq=False, slots=True)
class Block:
    name: str
    preds: list
    lines: list = field(default_factory=list)
    # The words of the last line; a successor joins them when it is made.
    end: list = field(default_factory=list)


def literal(kind, pattern):
    """Write a bit pattern as a payload."""
    if kind == "bool":
        return "true" if pattern else "false"
    if kind in INTEGERS:
        return str(samples.signed(pattern, WIDTHS[kind]))
    text = repr(arith.decode(pattern, WIDTHS[kind]))
    return {"nan": "NaN", "inf": "+Inf", "-inf": "-Inf"}.get(text, text)


class Draft:
    """`scope` has the scalars that dominate the end of `block`, and `mem` is live there."""

    def __init__(self, rng):
        self.rng = rng
        self.entry = self.block = Block("b1", [])
        self.blocks = [self.entry]
        self.count = 0
        self.scope = []
        self.params = []  # each a Value, and what draws its arguments
        self.constants = []
        self.mem = self.emit("InitMem", "mem")

    def type_for(self, kind):
        if isinstance(kind, tuple):
            return ",".join(map(self.type_for, kind))
        return "u" + kind if kind in INTEGERS and self.rng.getrandbits(1) else kind

    def declare(self, kind, of=None):
        self.count += 1
        return Value(f"v{self.count}", kind, of or self.type_for(kind))

    def emit(self, op, kind, *args, aux="", of=None):
        value = self.declare(kind, of)
        line = f"{value.name} = {op} <{value.type}> {aux}"
        for arg in args:
            arg.used = True
            line += " " + arg.name
        self.block.lines.append(line)
        if kind == "mem":
            self.mem = value
        elif not isinstance(kind, tuple) and of != "ptr":
            value.exact = not kind.startswith("float") or op == "Load"
            self.scope.append(value)
        return value

    def select(self, pair):
        """Return both parts of a tuple."""
        types = pair.type.split(",")
        return [
            self.emit(f"Select{i}", pair.kind[i], pair, of=types[i]) for i in (0, 1)
        ]

    def const(self, kind, pattern):
        value = self.declare(kind)
        op = {"bool": "ConstBool", "float32": "Const32F", "float64": "Const64F"}.get(
            kind
        )
        if op is None:
            op = f"Const{WIDTHS[kind]}"
            value.number = pattern % (1 << WIDTHS[kind])
            self.constants.append(samples.signed(pattern, WIDTHS[kind]))
        self.block.lines.append(
            f"{value.name} = {op} <{value.type}> [{literal(kind, pattern)}]"
        )
        return value

    def param(self, kind, draw=None, of=None):
        value, index = self.declare(kind, of), len(self.params)
        self.entry.lines.insert(
            1, f"{value.name} = Arg <{value.type}> [{index}] {{a{index}}}"
        )
        self.params.append((value, draw))
        return value

    # Control flow

    def start(self, *preds):
        self.block = Block(f"b{len(self.blocks) + 1}", list(preds))
        self.blocks.append(self.block)
        return self.block

    def join(self, *preds):
        """Start a block that `preds` jump to."""
        block = self.start(*preds)
        for pred in preds:
            pred.end = ["Plain ->", block.name]
        return block

    def fork(self, condition):
        """End the block with a branch. Return what starts its first or second successor."""
        condition.used = True
        source, mem = self.block, self.mem
        source.end = [f"If {condition.name} ->", None, None]

        def enter(first, *others):
            source.end[1 if first else 2] = self.start(source, *others).name
            self.mem = mem

        return enter

    @contextmanager
    def nested(self):
        """Values made within do not dominate what follows."""
        depth = len(self.scope)
        yield depth
        del self.scope[depth:]

    def phi(self, *args):
        value = self.emit("Phi", args[0].kind, *args, of=args[0].type)
        value.exact = all(arg.exact for arg in args)
        return value

    def guard(self, condition, holds=True):
        """Panic unless `condition` is `holds`."""
        enter = self.fork(condition)
        enter(not holds)
        self.block.end = ["Exit", self.mem.name]
        enter(holds)

    def choose(self, condition, then, otherwise):
        """Branch, and return phis of the lists that the arms return.

        `otherwise` is given the list of `then`. If it adds nothing to its block, the edge
        may go straight to the join.
        """
        source, enter = self.block, self.fork(condition)
        with self.nested():
            enter(True)
            ours = [*then(), self.mem]
            our_end = self.block
        with self.nested():
            enter(False)
            theirs = [*otherwise(ours[:-1]), self.mem]
            their_end = self.block
        if (
            their_end.preds == [source]
            and not their_end.lines
            and self.rng.random() < 0.7
        ):
            self.blocks.pop()
            enter(False, our_end)
            our_end.end = ["Plain ->", self.block.name]
            ours, theirs = theirs, ours
        else:
            self.join(our_end, their_end)
        if ours[-1] is not theirs[-1]:
            self.phi(ours[-1], theirs[-1])
        return [self.phi(*pair) for pair in zip(ours[:-1], theirs[:-1], strict=True)]

    def loop(self, initial, test, body):
        """Run `body` while `test` holds. Both take the phis of `initial`; return those."""
        initial = [*initial, self.mem]
        header = self.join(self.block)
        phis = [self.phi(value) for value in initial]
        for phi in phis:
            phi.exact = not phi.kind.startswith("float")
        enter = self.fork(test(phis[:-1]))
        with self.nested():
            enter(True)
            for index, value in enumerate([*body(phis[:-1]), self.mem]):
                value.used = True
                header.lines[index] += " " + value.name
            self.block.end = ["Plain ->", header.name]
            header.preds.append(self.block)
        enter(False)
        return phis[:-1]

    def finish(self, name, results):
        """Return `results`, and give the function's text."""
        types = [value.type for value in results]
        kinds = (*(value.kind for value in results), "mem")
        returned = self.emit(
            "MakeResult", kinds, *results, self.mem, of=",".join([*types, "mem"])
        )
        self.block.end = ["Ret", returned.name]
        params = ", ".join(value.type for value, _ in self.params)
        lines = [f"{name} func({params}) ({', '.join(types)})"]
        for block in self.blocks:
            preds = (
                " <- " + " ".join(p.name for p in block.preds) if block.preds else ""
            )
            lines.append(f"  {block.name}:{preds}")
            lines += ["    " + line for line in (*block.lines, " ".join(block.end))]
        return "\n".join(lines) + "\n"
