import random

from dslc.ssa.analysis.cfg import order_blocks
from dslc.ssa.analysis.dominators import Dominators
from dslc.ssa.ir import Block, Function


def random_graph(rng):
    func = Function("graph", (), ())
    func.blocks = [Block(func, n) for n in range(rng.randint(2, 14))]
    for block in func.blocks:
        block.succs = rng.choices(func.blocks[1:], k=rng.choice((1, 2, 2)))
        for succ in block.succs:
            succ.preds.append(block)
    order_blocks(func)
    return func


def reachable_without(func, removed):
    found = [block for block in func.blocks[:1] if block is not removed]
    for block in found:
        found += {s for s in block.succs if s is not removed and s not in found}
    return found


def test_a_block_dominates_what_cannot_be_reached_without_it():
    rng = random.Random(0)
    for _ in range(1000):
        func = random_graph(rng)
        tree = Dominators(func.blocks)
        for above in func.blocks:
            free = reachable_without(func, above)
            for below in func.blocks:
                assert tree.dominates(above, below) == (below not in free)
        assert func.blocks[0].idom is None
        for block in func.blocks[1:]:
            strict = [
                b for b in func.blocks if b is not block and tree.dominates(b, block)
            ]
            assert block.idom is strict[-1]
