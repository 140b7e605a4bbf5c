"""Assembles a lowered function from its ops' `asm` clauses, in the order of its values.

Each value lives in a slot. Flags and the carry are never saved: a reader gets whatever the
real register holds. So nothing here reads what an op declares that it overwrites.
"""

import re
from functools import cache

from dslc.model import types
from dslc.ssa import arith, ops
from dslc.ssa.types import FLOAT32
from tests.evaluator import evaluator
from tests.qemu.templates import Template, float_bits

SLOTS = 4096
SPARE = 6  # the register of a constant that its instruction cannot encode
TAKEN = 9  # a local label that no op uses
# The ops without `asm`, but for the float constants and the structural ops.
PSEUDO = {
    "ZERO": "constant 0, 0",
    "MOVDnop": "get 0, {0}",
    "Convert": "get 0, {0}",
    "LoweredRound32F": "get 0, {0}",
    "LoweredRound64F": "get 0, {0}",
    "LoweredNilCheck": "get 0, {0}; nilcheck 0",
}


def assemble(machine, function, label):
    """Return the lines of `function`, which starts at `label`."""
    slots = {value: at for at, value in enumerate(function.values())}
    spare = len(slots)  # where the operands of phis wait, so that all move at once
    assert spare + sum(value.op is ops.Phi for value in slots) <= SLOTS

    def edge(block, successor):
        to, at = block.succs[successor], block.edge(successor)
        phis = [phi for phi in to.values if phi.op is ops.Phi and _is_data(phi)]
        for number, phi in enumerate(phis, spare):
            yield f"get 0, {slots[phi.args[at]]}; put 0, {number}"
        for number, phi in enumerate(phis, spare):
            yield f"get 0, {number}; put 0, {slots[phi]}"
        yield f"b {label}_{to}"

    lines = [f"{label}:"]
    for block in function.blocks:
        lines.append(f"{label}_{block}:")
        lines += [_value(machine, value, slots) for value in block.values]
        if block.op is ops.BlockRet:
            results = filter(_is_data, block.args[0].args)
            lines += [
                f"get 0, {slots[x]}; result 0, {n}" for n, x in enumerate(results)
            ]
            lines.append("b return")
        elif block.op is ops.BlockExit:
            lines.append("b panic")
        elif block.op is ops.BlockPlain:
            lines += edge(block, 0)
        else:
            branch = _instructions(machine, block, slots)
            lines += [branch, *edge(block, 1), f"{TAKEN}:", *edge(block, 0)]
    return lines


def _is_data(value):
    return value.type.category in ("int", "ptr", "bool", "float")


def _value(machine, value, slots):
    op, args = value.op, [slots[arg] for arg in value.args]
    if op is ops.Arg:
        code = f"argument 0, {value.auxint}"
    elif op is ops.Copy or op is ops.Select0:
        code = f"get 0, {args[0]}"
    elif op is ops.Select1 and _is_data(value):
        code = "constant 0, 0x5a5a"  # a carry: nothing may read it from a slot
    elif op in (ops.Select1, ops.Phi, ops.InitMem, ops.MakeResult):
        return ""
    elif op.name in PSEUDO:
        code = PSEUDO[op.name].format(*args)
    elif op.name in ("FMOVSconst", "FMOVDconst"):
        bits = value.auxint
        if value.type is FLOAT32 and op.name == "FMOVSconst":
            is_wide = machine.name == "ARM64"
            bits = machine.hold_float32(
                arith.narrow_float32(bits) if is_wide else bits, 0
            )
        code = f"constant 0, {bits:#x}"
    else:
        return _instructions(machine, value, slots)
    return f"{code}; put 0, {slots[value]}"


def _instructions(machine, node, slots):
    is_block = node.op.successors is not None
    text = _pattern(machine, node.op.name, is_block, node.auxint, node.aux)
    return text.format(*[slots[arg] for arg in node.args], out=slots.get(node))


@cache
def _pattern(machine, name, is_block, auxint, aux):
    """An op's instructions between its loads and its store, with the slots left open."""
    live = evaluator(machine.name, **machine.options)
    op = (live.model.scope.blocks if is_block else live.model.scope.ops)[name]
    assert op.asm, f"{op} has no instruction"
    template = Template(machine, live, op)
    operands = template.instance.operands
    lines = [
        f"get{'f' * bool(float_bits(slot.type))} {number}, {{{operands.index(slot)}}}"
        for number, slot in enumerate(template.registers, 1)
    ]
    if template.registers and operands[-1].type is types.MEM:
        lines.append("rebase 1")  # a pointer is an index into the function's memory

    payload = {
        p.name: _own(live, x) for p, x in ((op.auxint, auxint), (op.aux, aux)) if p
    }
    asm = op.asm
    if not all(live.evaluate(test, payload) for test in template.instance.encodes):
        asm = _expand(machine, op, payload, lines)
    if asm:
        lines.append(template.fill(payload, asm, f"{TAKEN}f"))
    if float_bits(template.parts[0]):
        lines.append("putf 0, {out}")
    elif isinstance(template.parts[0], types.IntType):
        lines.append("put 0, {out}")
    return "; ".join(lines)


def _own(live, payload):
    """Expressions are evaluated in a target of their own, whose ops are other objects."""
    if isinstance(payload, ops.Op):
        return next(op for op in live.ops if op.name == payload.name)
    return payload


def _expand(machine, op, payload, lines):
    """Put a constant that does not fit in a register, as an assembler would.

    Return the `asm` that is then left to do.
    """
    if "off" in payload:
        assert payload["sym"] is None
        lines.append(f"constant {SPARE}, {payload['off']}; sum 1, {SPARE}")
        payload["off"] = 0
        return op.asm
    if not op.instances[0].operands:
        lines.append(f"constant 0, {payload['c']}")
        return None
    lines.append(f"constant {SPARE}, {payload['c']}")
    mnemonic, rest = op.asm.split(" ", 1)
    register = "{tmp2:w}" if ":w}" in rest else "{tmp2}"
    rest, count = re.subn(r"\{(c|uint32\(c\))\}$", register, rest)
    assert count, f"cannot expand {op} {payload}"
    return f"{machine.register_forms.get(mnemonic, mnemonic)} {rest}"
