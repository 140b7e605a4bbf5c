"""The extern of records.rules. It only picks where a rule pays, so no proof trusts it."""

from dslc.ssa.ir import Value


def is_tested_by_branch(value: Value) -> bool:
    """Whether the value's own block ends in a branch on its comparison with zero."""
    return any(
        flags.op.name == "CMPconst" and flags.auxint == 0 and flags.args[0] is value
        for flags in value.block.args
    )
