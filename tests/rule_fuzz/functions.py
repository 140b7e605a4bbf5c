"""Builds a hostile function around an instance of a pattern.

The pattern's nodes are laid along a spine of blocks, each of which dominates the next.
Between any two of them may come a disturbance: a loop starts or ends, a guard leaves
the function, a diamond opens and closes, memory changes, an effect happens.
"""

from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field

from tests.rule_fuzz.instances import (
    INTEGERS,
    WORDS,
    Instance,
    Misfit,
    family,
    is_register,
    takes_memory,
)
from tests.rule_fuzz.terms import Node, is_node, mentions, name_of, nodes

MEMORY_SIZE = 64
TRIPS = "trips"  # stands among the parameter types for the number of times round a loop


@dataclass(eq=False)
class Value:
    name: str
    op: str
    type: object
    args: list
    payloads: str = ""

    def __str__(self):
        args = " ".join(arg.name for arg in self.args)
        return (
            f"    {self.name} = {self.op} <{_spelled(self.type)}> {self.payloads}{args}"
        )


@dataclass(eq=False)
class Block:
    name: str
    preds: list = field(default_factory=list)
    succs: list = field(default_factory=list)
    phis: list = field(default_factory=list)
    values: list = field(default_factory=list)
    end: str = "Plain"

    def lines(self):
        yield f"  {self.name}:" + _listed(" <-", self.preds)
        yield from map(str, self.phis + self.values)
        yield f"    {self.end}" + _listed(" ->", self.succs)


@dataclass
class Loop:
    header: Block
    entry_edge: int
    back_edges: int
    counter: Value = None
    memory: Value = None  # its phi; without one, the loop leaves memory alone
    pending: list = field(default_factory=list)  # (phi, edge, term or None)


def _listed(arrow, blocks):
    return " ".join([arrow, *(block.name for block in blocks)]) if blocks else ""


def _spelled(of, inner=False):
    if not isinstance(of, tuple):
        return of
    text = ",".join(_spelled(part, True) for part in of)
    return f"({text})" if inner else text


def _payloads(node):
    return f"[{node.auxint}] " * bool(node.auxint) + f"{{{node.aux}}} " * bool(node.aux)


def _holds_memory(of):
    return of == "mem" or (isinstance(of, tuple) and of[-1] == "mem")


class Function:
    """`text` is the function, and `params` are the types of its parameters."""

    def __init__(self, pattern, world, rng, calm=False):
        self.world, self.rng = world, rng
        self.unrest = rng.choice([0, 0.1, 0.2, 0.3] if calm else [0.1, 0.25, 0.4, 0.6])
        self.sharing = rng.choice([0, 0, 0.3, 0.7])
        loose = world.is_machine and rng.random() < 0.2
        self.instance = Instance(pattern, world.ops, rng, loose=loose)
        root = self.instance.root
        self.definitions = {node.name: node for node in nodes(root)}
        self.mentions = mentions(root)
        self.bound, self.building = {}, set()
        self.blocks, self.params, self.count = [], [], 0
        self.available, self.observed, self.exits, self.loops = [], [], [], []
        self.awaited = Counter()  # the memories that the pattern has yet to use
        self.depth = 0
        self.block = self.entry = self._new_block()
        self.memory = self._emit("InitMem", "mem")
        if loose or (world.is_machine and rng.random() < 0.5):
            self._observe(self._emit("MOVDconst", "uint64", payloads="[1] "))
        self._disturb()
        if world.ops[root.op].successors is None:
            self._observe(self._build(root))
        else:
            self._build_block(root)
        self._disturb()
        self._close_loops()
        self.text = self._finish(exits=root.op == "Exit")

    def _chance(self, probability):
        return self.rng.random() < probability

    # Blocks and values

    def _new_block(self, *preds):
        block = Block(f"b{len(self.blocks) + 1}")
        self.blocks.append(block)
        for pred in preds:
            pred.succs.append(block)
            block.preds.append(pred)
        return block

    def _value(self, op, of, args, payloads=""):
        self.count += 1
        return Value(f"v{self.count}", op, of, list(args), payloads)

    def _emit(self, op, of, *args, payloads=""):
        value = self._value(op, of, args, payloads)
        self.block.values.append(value)
        self.available.append(value)
        return value

    def _phi(self, block, of, args):
        block.phis.append(phi := self._value("Phi", of, args))
        self.available.append(phi)
        return phi

    def _parameter(self, of):
        held = "int64" if of == TRIPS else of
        value = self._value("Arg", held, (), f"[{len(self.params)}]")
        self.entry.values.insert(len(self.params), value)
        self.params.append(of)
        return value

    def _constant(self, of, number):
        width = "64" if of == "ptr" else of.lstrip("uint")
        return self._emit(f"Const{width}", of, payloads=f"[{number}] ")

    def _any(self, of, whole_register=False):
        """A value of a type: an old one, a new one, or one that changes round the loop."""
        if of == "mem":
            return self._live_memory()
        if isinstance(of, tuple):
            return self._emit("MakeTuple", of, *map(self._any, of))
        if of == "flags":
            op = self.rng.choice(["CMP", "CMN", "CMPW"])
            return self._emit(op, of, self._any("int64"), self._any("int64"))
        if of == "void":
            raise Misfit
        # The bits above a narrow generic value are arbitrary, so no machine op reads them.
        exposed = whole_register and of not in WORDS
        if self.loops and self._chance(0.5):
            loop = self.rng.choice(self.loops)
            phi = self._loop_phi(loop, of, self._parameter(of))
            if exposed:
                phi.args = [self._parameter(of) for _ in phi.args]
            else:
                loop.pending += [(phi, edge, None) for edge in self._back_edges(loop)]
            return phi
        if not exposed and self._chance(0.2) and (old := self._old(of)):
            return old
        if of in INTEGERS - {"ptr"} and not exposed and self._chance(0.3):
            if self._chance(0.3):
                return self._constant(of, self.rng.choice([0, 1, -1, 6]))
            op = self.rng.choice(["Add", "Xor", "And"]) + of.lstrip("uint")
            return self._emit(op, of, self._any(of), self._parameter(of))
        if of in INTEGERS and not exposed and self._chance(0.05):
            narrows = self.world.is_machine and self._chance(0.5)
            return self._emit("Copy", of, self._any("uint64" if narrows else of))
        value = self._parameter(of)
        if not exposed:
            self.available.append(value)
        return value

    def _old(self, of):
        alike = {of} if of == "ptr" else family(of)
        found = [value for value in self.available if value.type in alike]
        return self.rng.choice(found[-4:]) if found else None

    def _live_memory(self):
        if self.memory.type != "mem":
            last = len(self.memory.type) - 1
            self.memory = self._emit(
                "SelectN", "mem", self.memory, payloads=f"[{last}] "
            )
            if last == 1:
                self.memory.op, self.memory.payloads = "Select1", ""
        return self.memory

    def _observe(self, value):
        """Make the function's results depend on all that `value` holds."""
        if isinstance(value.type, tuple):
            for at, part in enumerate(value.type[:2]):
                if part != "mem":
                    self._observe(self._emit(f"Select{at}", part, value))
        elif value.type == "flags":
            for op in ("Equal", "LessThan", "LessThanU"):
                self._observe(self._emit(op, "uint64", value))
        elif value.type != "mem":
            result = self.world.ops[value.op].signatures[0].result
            if is_register(result) and value.type not in WORDS:
                value = self._emit("MOVDreg", "uint64", value)
            self.observed.append(value)

    # The pattern

    def _build(self, term):
        name = name_of(term)
        if name in self.bound:
            return self.bound[name]
        if name in self.building:
            raise Misfit
        self.building.add(name)
        of, node = self.instance.types[name], self.definitions.get(name)
        if node is None:
            value = self._any(of, name in self.instance.whole_registers)
        elif node.op != "Phi":
            value = self._build_op(node, of)
        elif len(node.args) > 1 and of[-1] != "mem" and self._chance(0.5):
            value = self._build_loop_phi(node, of)
        else:
            value = self._build_join(node, of)
        self.bound[name] = value
        if _holds_memory(of):
            self.awaited[value] += self.mentions[name] - (name == "v")
        if name != "v" and (self._chance(self.sharing) or isinstance(of, tuple)):
            self._observe(value)
        return value

    def _operands(self, node):
        order = list(node.args)
        if self._chance(0.4):
            self.rng.shuffle(order)
        for arg in order:
            if is_node(arg) or self.instance.types[arg] != "mem":
                self._build(arg)
                self._disturb()
        op = self.world.ops[node.op]
        args = [self._build(arg) for arg in node.args]
        numbers = [arg for arg in args if arg.type in INTEGERS]
        if numbers and self._chance(min(2 * self.unrest, 0.6)):
            self._guard(
                numbers[0] if takes_memory(op) else self.rng.choice(numbers[-2:])
            )
        for arg in args:
            self.awaited[arg] -= 1
        return args

    def _build_op(self, node, of):
        args = self._operands(node)
        if takes_memory(self.world.ops[node.op]):
            if args[-1] is not self.memory and self.memory not in args[-1].args:
                raise Misfit
            if _holds_memory(of):
                self._close_loops(leaving_memory_alone=True)
        if not _holds_memory(of) and self._chance(self.unrest / 4):
            # A twin, for cse to find.
            self._observe(self._emit(node.op, of, *args, payloads=_payloads(node)))
        value = self._emit(node.op, of, *args, payloads=_payloads(node))
        if _holds_memory(of) and (
            self.memory in args or node.op not in ("Select1", "SelectN")
        ):
            self.memory = value
        return value

    def _build_join(self, node, of):
        for arg in node.args:
            for name, count in mentions(arg).items():
                shared = count < self.mentions[name]
                if shared or (
                    self.instance.types[name] != "mem" and self._chance(0.15)
                ):
                    self._build(name)

        def arm(term):
            self._disturb()
            value = self._build(term)
            self.awaited[value] -= 1
            if of == "mem" and value is not self.memory:
                raise Misfit
            return value

        return self._diamond(of, [lambda term=term: arm(term) for term in node.args])

    def _build_loop_phi(self, node, of):
        edge = 0 if self._chance(0.7) else self.rng.randrange(len(node.args))
        first = self._build(node.args[edge])
        self.awaited[first] -= 1
        loop = self._open_loop(edge, len(node.args) - 1)
        phi = loop.memory if of == "mem" else self._loop_phi(loop, of, first)
        if phi is None or phi.args[edge] is not first:
            raise Misfit
        loop.pending += [(phi, at, node.args[at]) for at in self._back_edges(loop)]
        return phi

    def _build_block(self, node):
        successors = self.world.ops[node.op].successors
        if successors == 0:
            if node.op == "Exit":
                self._build(node.args[0])
            return
        end = " ".join(
            [node.op, _payloads(node), *(a.name for a in self._operands(node))]
        )
        if successors == 1:
            self.block.end = end
            self.block = self._new_block(self.block)
        else:
            self._observe(self._diamond("int64", [self._arm] * 2, end))

    # Control flow

    @contextmanager
    def _aside(self, block):
        """Build in a block that dominates nothing after it."""
        outer = self.available, self.loops, self.observed
        self.available, self.loops, self.observed = self.available.copy(), [], []
        self.block = block
        frozen = any(loop.memory is None for loop in outer[1])
        self.awaited[memory := self.memory] += frozen
        yield
        self._close_loops()
        self.awaited[memory] -= frozen
        self.available, self.loops, self.observed = outer

    def _arm(self):
        self._disturb()
        return self._any("int64")

    def _diamond(self, of, arms, end=None):
        """Branch to each of `arms`, and return the phi of what they give."""
        memory, fork, ends = self._live_memory(), self.block, []
        for left, arm in zip(range(len(arms), 0, -1), arms, strict=True):
            if left > 1:
                self.block = fork
                fork.end = end or f"If {self._parameter('bool').name}"
            self.memory = memory
            with self._aside(self._new_block(fork)):
                value = arm()
                self._close_loops()
                ends.append((self.block, value, self._live_memory()))
            if left > 2:
                fork = self._new_block(fork)
        blocks, values, memories = zip(*ends, strict=True)
        self.block = join = self._new_block(*blocks)
        for at, block in enumerate(blocks):
            if not (block.values or block.phis or block.preds[1:]) and self._chance(
                0.4
            ):
                join.preds[at] = pred = block.preds[0]
                pred.succs[pred.succs.index(block)] = join
                block.preds = None
        phi = self._phi(join, of, values)
        if _holds_memory(of):
            self.memory = phi
        elif len(set(memories)) > 1:
            self.memory = self._phi(join, "mem", memories)
        return phi

    def _open_loop(self, entry_edge=0, back_edges=1):
        memory, zero = self._live_memory(), self._constant("int64", 0)
        self.block = self._new_block(self.block)
        loop = Loop(self.block, entry_edge, back_edges)
        loop.counter = self._loop_phi(loop, "int64", zero)
        if self.awaited[memory] <= 0:
            self.memory = loop.memory = self._loop_phi(loop, "mem", memory)
        self.loops.append(loop)
        return loop

    def _loop_phi(self, loop, of, first):
        return self._phi(loop.header, of, [first] * (loop.back_edges + 1))

    @staticmethod
    def _back_edges(loop):
        return [edge for edge in range(loop.back_edges + 1) if edge != loop.entry_edge]

    def _close_loops(self, leaving_memory_alone=False):
        while any(not (leaving_memory_alone and loop.memory) for loop in self.loops):
            self._close_loop()

    def _close_loop(self):
        loop = self.loops[-1]
        self.depth += 9  # nothing may disturb it now
        while loop.pending:
            phi, edge, term = loop.pending.pop()
            if term is not None:
                phi.args[edge] = self._build(term)
            else:
                old = self._chance(0.5) and self._old(phi.type)
                phi.args[edge] = old or self._parameter(phi.type)
            while self.loops and self.loops[-1] is not loop:
                self._close_loop()
        self.depth -= 9
        if not self.loops:
            raise Misfit
        self.loops.pop()
        memory = self._live_memory()
        count = self._emit("Add64", "int64", loop.counter, self._constant("int64", 1))
        for edge in self._back_edges(loop):
            loop.counter.args[edge] = count
            if loop.memory:
                loop.memory.args[edge] = memory
            again = self._emit("Less64", "bool", count, self._parameter(TRIPS))
            self.block.end = f"If {again.name}"
            self.block.succs.append(loop.header)
            loop.header.preds.insert(edge, self.block)
            self.block = self._new_block(self.block)

    def _guard(self, value=None):
        """Leave the function unless `value` is harmless: not zero, or small."""
        value = value or self._any("int64")
        width = "64" if value.type == "ptr" else value.type.lstrip("uint")
        small = self._chance(0.8 if value.type == "ptr" else 0.4)
        limit = (
            MEMORY_SIZE - 16 if value.type == "ptr" else self.rng.choice([2, 5, 100])
        )
        bound = self._constant(
            value.type, limit if small else self.rng.choice([0, 0, 0, 1])
        )
        test = self._emit(
            f"Less{width}U" if small else f"Eq{width}", "bool", value, bound
        )
        fork, memory = self.block, (
            self._live_memory() if self.memory.type == "mem" else self.memory
        )
        fork.end = f"If {test.name}"
        yes, no = self._new_block(fork), self._new_block(fork)
        self.block, away = (yes, no) if small else (no, yes)
        self.exits.append((away, memory, set(self.available)))

    # Disturbances

    def _disturb(self):
        while self.depth < 2 and len(self.blocks) < 24 and self._chance(self.unrest):
            self.depth += 1
            self.rng.choice(self._DISTURBANCES)(self)
            self.depth -= 1

    def _next_block(self):
        self.block = self._new_block(self.block)

    def _end_loop(self):
        if self.loops and not any(term for _, _, term in self.loops[-1].pending):
            self._close_loop()

    def _fork(self):
        self._observe(self._diamond("int64", [self._arm] * 2))

    def _memory_may_change(self):
        return self.awaited[self.memory] <= 0 and all(x.memory for x in self.loops)

    def _store(self):
        if self._memory_may_change():
            of = self.rng.choice(["int8", "int32", "int64"])
            args = self._any("ptr"), self._any(of), self._live_memory()
            self.memory = self._emit("Store", "mem", *args, payloads=f"{{{of}}} ")

    def _load(self):
        self._observe(
            self._emit("Load", "int64", self._any("ptr"), self._live_memory())
        )

    def _stranger(self, choices=()):
        """An op of the world's own, which may have an effect or panic."""
        name = self.rng.choice(choices or self.world.own or ["NilCheck"])
        op = self.world.ops[name]
        if op.successors is not None:
            return
        args = [f"x{at}" for at in range(len(op.signatures[0].operands))]
        instance = Instance(Node(name, args, "v"), self.world.ops, self.rng)
        of = instance.types["v"]
        if _holds_memory(of) and not self._memory_may_change():
            return
        args = [self._any(instance.types[arg]) for arg in args]
        value = self._emit(name, of, *args, payloads=_payloads(instance.root))
        if _holds_memory(of):
            self.memory = value
        if self._chance(0.9):
            self._observe(value)

    def _effect(self):
        self._stranger(self.world.effects)

    _DISTURBANCES = (
        *(_next_block, _guard, _fork, _open_loop, _open_loop, _end_loop),
        *(_store, _store, _load, _stranger, _effect, _effect),
    )

    def _finish(self, exits):
        results = [value.type for value in self.observed]
        last = (self.block, self.memory, set(self.observed))
        spare = {}
        for block, memory, available in [*self.exits, last]:
            self.block, self.memory = block, memory
            memory = self._live_memory()
            if exits if block is last[0] else self._chance(0.1):
                block.end = f"Exit {memory.name}"
                continue
            values = []
            for value in self.observed:
                if value not in available:
                    value = spare.get(value.type) or self._parameter(value.type)
                    spare[value.type] = value
                values.append(value)
            of = (*results, "mem") if results else "mem"
            block.end = f"Ret {self._emit('MakeResult', of, *values, memory).name}"
        params = ", ".join("int64" if of == TRIPS else of for of in self.params)
        lines = [f"f func({params}) ({', '.join(results)})"]
        for block in self.blocks:
            if block.preds is not None:
                lines += block.lines()
        return "\n".join(lines) + "\n"
