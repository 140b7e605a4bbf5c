"""Writes functions as text. `parser` reads them back."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from dslc.ssa.ops import Forwarded
from dslc.ssa.payloads import Payload
from dslc.ssa.types import Type

if TYPE_CHECKING:
    from typing_extensions import TypeIs

    from dslc.ssa.ir import Block, Function, Node, Value

_INDENT = "\n    "
_BATCH = 1000  # lines joined at a time, so that the next ones reuse their memory


def format_function(func: Function) -> str:
    pieces = [format_header(func), "\n"]
    for block in func.blocks:
        pieces += "  ", format_label(block), _INDENT
        for start in range(0, len(block.values), _BATCH):
            lines = map(format_value, block.values[start : start + _BATCH])
            pieces += _INDENT.join(lines), _INDENT
        pieces += format_end(block), "\n"
    return "".join(pieces)


def format_header(func: Function) -> str:
    return f"{func.name} func({_types(func.params)}) ({_types(func.results)})"


def format_label(block: Block) -> str:
    return f"{block}: <-{_blocks(block.preds)}" if block.preds else f"{block}:"


def format_value(value: Value) -> str:
    return f"v{value.id} = {value.op.name} <{value.type.name}>{_rest(value)}"


def format_end(block: Block) -> str:
    text = block.op.name + _rest(block)
    return f"{text} ->{_blocks(block.succs)}" if block.succs else text


def format_node(node: Node, labelled: bool = False) -> str:
    """Return the line of a value or of a block's end, also in the middle of a pass.

    With `labelled`, a block's end has the block's name before it.
    """
    if _is_block(node):
        return f"{node}: " * labelled + format_end(node)
    return f"{node} = {node.args[0]}" if node.op is Forwarded else format_value(node)


def _is_block(node: Node) -> TypeIs[Block]:
    return hasattr(node, "succs")  # `ir` imports this module, so `Block` is not at hand


def _rest(node: Node) -> str:
    op, text = node.op, ""
    if op.auxint and (node.auxint != 0 or op.auxint.holds(node.auxint)):
        text = f" [{_payload(op.auxint, node.auxint)}]"
    if op.aux and node.aux is not None and (aux := _payload(op.aux, node.aux)):
        text += f" {{{aux}}}"
    for arg in node.args:
        text += f" v{arg.id}"
    return text


def _payload(payload: Payload, value: Any) -> str:
    # An ill-formed function must print too: that is how it is debugged.
    return payload.format(value) if payload.holds(value) else repr(value)


def _types(types: tuple[Type, ...]) -> str:
    return ", ".join([f"({each})" if each.parts else each.name for each in types])


def _blocks(blocks: list[Block]) -> str:
    return "".join([f" b{block.id}" for block in blocks])
