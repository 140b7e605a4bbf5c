"""Checks the links that the binding sets by hand in xDSL's IR."""


def check_uses(module):
    """xDSL's verifier does not compare the lists of uses with the operands."""
    module.verify()
    ops = list(module.walk())
    values = [r for op in ops for r in op.results]
    values += (a for op in ops for r in op.regions for b in r.blocks for a in b.args)
    used = {(u.operation, u.index, value) for value in values for u in value.uses}
    assert used == {(op, i, x) for op in ops for i, x in enumerate(op.operands)}
    assert all(isinstance(op._operands, tuple) for op in ops)
    assert all(result.op is op for op in ops for result in op.results)
    assert set(module.walk(reverse=True)) == set(ops)
