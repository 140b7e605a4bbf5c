"""xDSL on the arith dialect: PatternRewriteWalker + GreedyRewritePatternApplier.

One pattern picks the op's rules by its class, shares the operand tests and edits
in place where it can.
"""

from __future__ import annotations

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.ir import Block, BlockArgument, Operation, Region, SSAValue
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
)

from benchmarks.peers.workload import (
    FOLD,
    PARAMETERS,
    UNIT,
    ZERO,
    Graph,
    Parts,
    flatten,
    wrap,
)

Const, Add, Sub, Mul = arith.ConstantOp, arith.AddiOp, arith.SubiOp, arith.MuliOp
OPS = {"add": Add, "sub": Sub, "mul": Mul}
OPS |= {"and": arith.AndIOp, "or": arith.OrIOp, "xor": arith.XOrIOp}
NAMES = {cls: name for name, cls in OPS.items()}
INFO = {cls: (n, FOLD[n], UNIT.get(n), ZERO.get(n)) for n, cls in OPS.items()}
PROPS = {cls: cls(*Block(arg_types=[i64, i64]).args).properties for cls in NAMES}


def const(value: int) -> Operation:
    return Const.create(
        result_types=(i64,), properties={"value": IntegerAttr(value, i64)}
    )


def binary(cls: type[Operation], x: SSAValue, y: SSAValue) -> Operation:
    return cls.create(operands=(x, y), result_types=(i64,), properties=dict(PROPS[cls]))


def constant(value: SSAValue) -> int | None:
    owner = value.owner
    return owner.properties["value"].value.data if type(owner) is Const else None


class AllRules(RewritePattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        cls = type(op)
        if (info := INFO.get(cls)) is None:
            return
        name, fold, unit, zero = info
        x, y = op._operands
        c, d = constant(x), constant(y)
        if d is None:
            if c is not None and cls is not Sub:
                op.operands = (y, x)
                rewriter.notify_op_modified(op)
            elif x is y and name in ("and", "or"):
                rewriter.replace(op, (), (x,))
            elif x is y and name in ("xor", "sub"):
                rewriter.replace(op, const(0))
        elif c is not None:
            rewriter.replace(op, const(fold(c, d)))
        elif cls is Sub:
            k = const(wrap(-d))
            rewriter.replace(op, (k, binary(Add, x, k.results[0])))
        elif d == unit:
            rewriter.replace(op, (), (x,))
        elif d == zero:
            rewriter.replace(op, (), (y,))
        elif (inner := type(x.owner)) is cls or (cls is Mul and inner is Add):
            z, w = x.owner._operands
            if (c := constant(w)) is None:
                return
            k = const(fold(c, d))
            if inner is cls:
                rewriter.replace(op, (k, binary(cls, z, k.results[0])))
            else:
                m = binary(Mul, z, y)
                rewriter.replace(op, (k, m, binary(Add, m.results[0], k.results[0])))


def build(graph: Graph) -> ModuleOp:
    block, values = Block(arg_types=[i64] * PARAMETERS), []
    for op, args, value in graph[:-1]:
        if op == "arg":
            values.append(block.args[value])
            continue
        new = (
            const(value)
            if op == "const"
            else binary(OPS[op], *(values[a] for a in args))
        )
        block.add_op(new)
        values.append(new.results[0])
    outputs = [values[a] for a in graph[-1].args]
    block.add_op(func.ReturnOp(*outputs))
    return ModuleOp(
        [func.FuncOp("f", ([i64] * PARAMETERS, [i64] * len(outputs)), Region(block))]
    )


def rewrite(module: ModuleOp) -> ModuleOp:
    PatternRewriteWalker(GreedyRewritePatternApplier([AllRules()])).rewrite_module(
        module
    )
    return module


def export(module: ModuleOp) -> Graph:
    def describe(value: SSAValue) -> Parts:
        if isinstance(value, BlockArgument):
            return "arg", (), value.index
        if (c := constant(value)) is not None:
            return "const", (), c
        return NAMES[type(value.owner)], tuple(value.owner.operands), 0

    return flatten(
        tuple(module.body.block.first_op.body.block.last_op.operands), describe
    )
