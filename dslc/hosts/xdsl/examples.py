"""Writes a function of dslc's own IR as xDSL's, so that `verify` can fire a rule on it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from xdsl.dialects import builtin, func
from xdsl.ir import Block, Region

from dslc.errors import DslcError
from dslc.hosts.host import New
from dslc.hosts.xdsl.types import to_host
from dslc.ssa import ops
from dslc.ssa.ir import Function

if TYPE_CHECKING:
    from dslc.hosts.xdsl.binding import Xdsl


def example(host: Xdsl, function: Function) -> tuple[Any, dict[Any, Any]] | None:
    try:
        params = [to_host(of) for of in function.params]
        results = [to_host(of) for of in function.results]
    except DslcError:
        return None
    if len(function.blocks) > 1:
        return None
    block = Block([end := func.ReturnOp()], arg_types=params)
    module = builtin.ModuleOp([func.FuncOp("f", (params, results), Region(block))])
    editor, found = host.edit(module), dict[Any, Any]()
    for value in function.values():
        operands = [found[arg] for arg in value.args]
        if value.op is ops.Arg:
            found[value] = block.args[value.auxint]
        elif value.op is ops.MakeResult:
            end.operands, found[value] = operands, end
        elif form := host.forms.get(value.op.name):
            new = New(form.op, value.type, (), value.auxint, value.aux)
            found[value] = editor.build(new, operands, end)
        else:
            return None
    return module, found
