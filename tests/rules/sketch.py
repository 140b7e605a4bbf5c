"""Makes a generic function from a nested expression, and reads the expression back.

In `(Add64 x 3)`, a name is an argument and a number a constant, each of the width that
the op asks for. `m` is the initial memory. `Load:uint8` and `Store:uint8` name a type,
and `Lsh64x64!` is a bounded shift.
"""

import itertools
import random
import re

import dslc
from dslc.errors import InvariantError, Panic
from dslc.ssa import kinds, ops, types

MEMORY = bytes(random.Random(0).randbytes(256))
EDGES = (0, 1, 2, 3, 4, 7, 8, 9, 31, 32, 63, 64, 100)


def generic():
    return dslc.load_target("generic")


def parse(text):
    stack = [[]]
    for token in re.findall(r"[()]|[^\s()]+", text):
        if token == "(":
            stack.append([])
        else:
            item = tuple(stack.pop()) if token == ")" else token
            stack[-1].append(item)
    return stack[0][0]


class Sketch:
    def __init__(self):
        self.builder = generic().builder("sketch", [], [])
        self.entry = self.builder.block
        self.memory = self.builder.value("InitMem", "mem")
        self.names = {"m": self.memory}

    def value(self, tree, kind=kinds.INT64):
        if isinstance(tree, tuple):
            return self.operation(*tree)
        if not tree[0].isalpha():
            of = types.BASIC[kind.name]
            half = 1 << 8 * of.size - 1
            number = (int(tree, 0) + half) % (2 * half) - half
            return self.builder.value(f"Const{8 * of.size}", of, auxint=number)
        if tree not in self.names:
            func = self.builder.func
            func.params += (types.BASIC[kind.name],)
            here, self.builder.block = self.builder.block, self.entry
            self.names[tree] = self.builder.arg(len(func.params) - 1, tree)
            self.builder.block = here
        return self.names[tree]

    def operation(self, head, *operands):
        name, _, given = head.partition(":")
        op = generic().ops[name]
        if op in ops.SELECTORS:
            pair = self.value(operands[0])
            return self.builder.value(op, pair.type.parts[int(name[-1])], pair)
        of = types.BASIC[given or "int64"]
        signature = next(
            (s for s in op.signatures if all(k.holds(of) for k in varying(op, s))),
            op.signatures[0],
        )
        args = map(self.value, operands, signature.operands)
        parts = [types.BASIC[part.name] for part in signature.result.parts]
        result = types.tuple_of(*parts) if parts else types.BASIC[signature.result.name]
        made = self.builder.value(op, result, *args, aux=of if signature.aux else None)
        if result is types.MEM:
            self.memory = made
        return made

    def require(self, text):
        """Panic unless the condition holds, or with `!` before it, unless it fails."""
        condition = self.value(parse(text.lstrip("!")), kinds.BOOL)
        go_on, stop = self.builder.new_block(), self.builder.new_block()
        self.builder.branch(condition, *(go_on, stop)[:: -1 if text[0] == "!" else 1])
        self.builder.block = stop
        self.builder.end("Exit", self.memory)
        self.builder.block = go_on

    def finish(self, result):
        if result.type is types.MEM:
            self.builder.ret(result)
        else:
            self.builder.func.results = (result.type,)
            self.builder.ret(result, self.memory)
        return self.builder.finish()


def varying(op, signature):
    """The kinds in which a signature differs from the op's others."""
    slots = zip(*[(*s.operands, s.result) for s in op.signatures], strict=True)
    own = (*signature.operands, signature.result)
    return [kind for kind, all_ in zip(own, slots, strict=True) if len(set(all_)) > 1]


def build(text, given=()):
    sketch = Sketch()
    for condition in given:
        sketch.require(condition)
    return sketch.finish(sketch.value(parse(text)))


def show(value):
    name = value.op.name
    if value.op in (ops.Arg, ops.InitMem):
        return value.aux or "m"
    if name.startswith("Const"):
        return str(bool(value.auxint) if name == "ConstBool" else value.auxint).lower()
    if name in ("Load", "Store"):
        name += f":int{8 * (value.aux or value.type).size}"
    return f"({name}{'!' * bool(value.auxint)} {' '.join(map(show, value.args))})"


def result_of(func):
    (end,) = (block for block in func.blocks if block.op is ops.BlockRet)
    return end.args[0].args[0]


def behaviour(func, arguments):
    memory = bytearray(MEMORY)
    try:
        return generic().run(func, arguments, memory=memory), memory
    except Panic:
        return None


def samples(func, count=120):
    """Arguments near zero and near the ends of their types."""
    choices = [
        (
            (0, 1)
            if of is types.BOOL
            else (
                *EDGES,
                -1,
                -2,
                *[(1 << 8 * of.size - 1) + step for step in (-2, -1, 0, 1)],
            )
        )
        for of in func.params
    ]
    every = list(itertools.islice(itertools.product(*choices), 200_000))
    return random.Random(0).sample(every, min(count, len(every)))


def optimize(make, passes=None):
    """Return `make()` after the passes, having compared it with another one, untouched."""
    before, after = make(), make()
    generic().optimize(after, passes, on_pass=lambda _, func: generic().check(func))
    for arguments in samples(before):
        try:
            expected = behaviour(before, arguments)
        except InvariantError:
            continue
        if expected is not None or "Load" not in str(before):  # a dead load may go
            assert behaviour(after, arguments) == expected, (arguments, str(after))
    return after


def simplified(text, given=(), passes=None):
    return show(result_of(optimize(lambda: build(text, given), passes)))
