"""The fuzzer's own ops on integers, as operations of xDSL."""

from xdsl.dialects.builtin import (
    DenseArrayBase,
    IntegerAttr,
    IntegerType,
    UnitAttr,
    i64,
)
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    var_operand_def,
)


class _Operation(IRDLOperation):
    @classmethod
    def dialect_name(cls):
        return "fuzz"  # xDSL would look for it in the name


def _define(name, **parts):
    body = {"name": name, "result": result_def(), **parts}
    return irdl_op_definition(type(name, (_Operation,), body))


OPERATIONS = [
    _define("Freeze", x=operand_def()),
    _define("Both", x=operand_def(IntegerType), y=operand_def()),  # takes no index
    _define("Offset", x=operand_def(), by=opt_operand_def()),
    _define("Any", xs=var_operand_def()),
    _define("Head", x=operand_def(), xs=var_operand_def()),
    _define("Among", x=operand_def(), keys=prop_def(DenseArrayBase.constr(i64))),
    _define(
        "Scale",
        x=operand_def(),
        by=prop_def(IntegerAttr),
        plus=prop_def(IntegerAttr),
        exact=opt_prop_def(UnitAttr),
    ),
]
