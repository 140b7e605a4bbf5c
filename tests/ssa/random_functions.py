"""Random functions of the toy target, and rules that reach every path of the driver."""

import random

from dslc.ssa import ops
from dslc.ssa.ruleset import RuleSet
from tests.ssa.toy import (
    MASK,
    TOY,
    Add,
    Const,
    Less,
    Load,
    Neg,
    Not,
    Store,
    Sub,
    constant,
)

SIMPLIFY = RuleSet("simplify")


@SIMPLIFY.on(Add, depth=3, reads_uses=True)
def rewrite_add(v, config):
    for x, y in (v.args, v.args[::-1]):
        if y.op is Const and y.auxint == 0:
            v.forward(x)
            return "(Add x (Const [0])) => x"
        if x.op is Const and y.op is Const:
            v.forward(constant(v.block, x.auxint + y.auxint))
            return "(Add (Const [c]) (Const [d])) => (Const [c+d])"
        if x.op is Add and x.uses == 1 and y.op is Const and x.args[1].op is Const:
            v.become(Add, (x.args[0], v.block.new(Add, v.type, (x.args[1], y))))
            return "(Add s:(Add x c) d) && s.Uses == 1 => (Add x (Add c d))"


@SIMPLIFY.on(Sub, depth=2)
def rewrite_sub(v, config):
    x, y = v.args
    if x is y:
        v.become(Const, (), 0)
        return "(Sub x x) => (Const [0])"
    if y.op is Const:
        v.become(Add, (x, constant(v.block, -y.auxint)))
        return "(Sub x (Const [c])) => (Add x (Const [-c]))"


@SIMPLIFY.on(Neg, depth=2, reads_uses=True)
def rewrite_neg(v, config):
    (x,) = v.args
    if x.op is Load and x.uses == 1:
        load = x.block.new(Load, x.type, x.args)
        v.become(Sub, (constant(v.block, 0), load))
        return "(Neg l:(Load p m)) && l.Uses == 1 => (Sub (Const [0]) (Load p m))"


@SIMPLIFY.on(Load, depth=3)
def rewrite_load(v, config):
    p, memory = v.args
    if memory.op is Store and memory.args[0].auxint == p.auxint:
        v.forward(memory.args[1])
        return "(Load p (Store p x _)) => x"
    if memory.op is Store and memory.block is v.block:
        v.become(Load, (p, memory.args[2]))
        return "(Load p (Store q _ m)) => (Load p m)"


@SIMPLIFY.on(ops.Phi, depth=2)
def rewrite_phi(v, config):
    if all(a.op is Const and a.auxint == v.args[0].auxint for a in v.args):
        v.become(Const, (), v.args[0].auxint)
        return "(Phi (Const [c]) (Const [c])) => (Const [c])"


@SIMPLIFY.on(ops.BlockIf, depth=3)
def rewrite_if(b, config):
    (test,) = b.args
    if test.op is Not:
        b.become(ops.BlockIf, test.args)
        b.swap_successors()
        return "(If (Not c) yes no) => (If c no yes)"
    if test.op is Less and test.args[0].op is test.args[1].op is Const:
        x, y = (arg.auxint & MASK for arg in test.args)
        b.become(ops.BlockFirst)
        if x >= y:
            b.swap_successors()
        return "(If (Less (Const [c]) (Const [d])) yes no) => (First …)"


def random_function(seed):
    """Any graph of blocks, irreducible ones too, with a phi for each variable everywhere.

    Variable 0 is memory. Variable 1 counts down, and ends the function at zero.
    """
    rng = random.Random(seed)
    build = TOY.builder(f"random{seed}", ["int64"] * 2, ["int64"] * 3)

    def const(value):
        return build.value(Const, "int64", auxint=value)

    state = [
        build.value("InitMem", "mem"),
        const(12),
        build.arg(0),
        build.arg(1),
        const(1),
    ]
    heads = [build.new_block() for _ in range(rng.randint(1, 6))]
    leaving = {build.block: state}
    build.jump(heads[0])
    phis = []
    for head in heads:
        build.block = head
        phis.append([build.phi(value.type) for value in state])
        memory, fuel, *variables = phis[-1]
        for _ in range(rng.randrange(8)):
            x, y = (rng.choice([*variables, const(rng.randint(-1, 2))]) for _ in "xy")
            op = rng.choice([Add, Add, Sub, Neg, Load, Store, ops.Copy])
            address = const(rng.choice((0, 8)))
            if op is Store:
                memory = build.value(op, "mem", address, x, memory, aux=x.type)
            else:
                args = {Load: (address, memory), Add: (x, y), Sub: (x, y)}.get(op, [x])
                variables[rng.randrange(3)] = build.value(op, "int64", *args)
        fuel = build.value(Sub, "int64", fuel, const(1))
        onward, done = build.new_block(), build.new_block()
        build.branch(build.value(Less, "bool", const(0), fuel), onward, done)
        build.block = done
        build.ret(*variables, memory)
        build.block = onward
        leaving[onward] = [memory, fuel, *variables]
        pair = (rng.choice([*variables, const(1), const(2)]) for _ in "xy")
        test = build.value(Less, "bool", *pair)
        if rng.random() < 0.3:
            test = build.value(Not, "bool", test)
        build.branch(test, rng.choice(heads), rng.choice(heads))
    for head, row in zip(heads, phis, strict=True):
        if not head.preds:  # unreachable, but a phi needs an edge
            build.block = orphan = build.new_block()
            leaving[orphan] = state
            build.jump(head)
        for at, phi in enumerate(row):
            build.incoming(phi, {pred: leaving[pred][at] for pred in head.preds})
    return build.finish()


def behaviour(func):
    outcomes = []
    for arguments in ([0, 0], [1, 5], [-1, 2]):
        memory = bytearray(range(16))
        outcomes.append((TOY.run(func, arguments, memory), memory))
    return outcomes
