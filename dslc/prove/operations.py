"""Applying an op to symbolic operands: its meaning, and what it asks of them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from dslc.model import types
from dslc.model.declarations import Instance, OpDecl, Slot, poison_flag
from dslc.model.expressions import variables
from dslc.model.rules import ROOT_BLOCK, ROOT_VALUE
from dslc.model.structural import SELECTORS
from dslc.prove import nodes, slots
from dslc.prove.case import Case
from dslc.prove.evaluation import (
    Bindings,
    Evaluated,
    any_value,
    evaluate,
    holds,
    well_formed,
)
from dslc.prove.nodes import Node
from dslc.prove.slots import ANY, ANY_TUPLE, slots_of
from dslc.smt.terms import (
    FALSE,
    TRUE,
    Formula,
    Term,
    all_of,
    any_of,
    decide,
    negate,
    number,
)
from dslc.ssa import kinds

# A block's end yields whether it takes its first successor.
BRANCH = Slot("", kinds.VOID, types.VOID)


class IllTyped(Exception):
    """An op cannot take its operands."""


class Demand(NamedTuple):
    """What an op needs. A match may assume it, and a result must meet it."""

    formula: Formula
    fault: str  # what is wrong if it fails
    at_compile_time: bool = False  # it holds even in code that never runs


def operand_slots(op: OpDecl, instance: Instance, count: int) -> list[Slot]:
    declared = list(instance.operands)
    if op.optional and count > len(declared):
        raise IllTyped(f"`{op}` is given {count} operands")
    if not op.variadic or op.optional:
        return declared[:count]
    last = declared.pop()
    of = last.type.element if isinstance(last.type, types.ListType) else last.type
    return declared + [Slot(last.name, last.kind, of)] * (count - len(declared))


def unknown_value(case: Case, name: str, slot: Slot) -> Node:
    """Make a node that may hold any well-formed value of the slot."""
    holder = slots_of(case.target).holder(slot)
    # A float32 stays one in its register; an integer takes up all of its own.
    exact = slot if isinstance(slot.type, types.FloatType) else holder
    stored = nodes.store(case, exact, any_value(case, exact.type, name))
    node = nodes.new_node(case, name, holder, stored)
    node.poison = nodes.maybe_poison(case, holder, name)
    return node


def operate(
    case: Case,
    name: str,
    op: OpDecl,
    instance: Instance,
    args: Sequence[Node],
    payloads: tuple[Term, Term],
    taken: int = 0,
    is_new: bool = False,
    unread: Collection[int] = (),
) -> tuple[Node, list[Demand]]:
    """Return the node for `op` on `args`, with its auxint and aux in `payloads`.

    `unread` is as for `evaluate`.
    """
    if instance.variables and slots_of(case.target).has_integer_registers:
        case.missing.add(f"`{op}`, of any width, on a target with registers")
    env: Bindings = {}
    demands = []
    for declared, value in zip((op.auxint, op.aux), payloads, strict=True):
        if declared:
            env[declared.name] = value
            fault = f"a payload of `{op}` breaks the invariant of `{declared.type}`"
            demands.append(Demand(well_formed(case, declared.type, value), fault, True))
    payload_names = set(env)

    operands = []
    for arg, slot in zip(args, operand_slots(op, instance, len(args)), strict=True):
        if slot.kind is not kinds.ANY:
            value, sound = read(case, arg, slot, f"`{op}` takes")
            operands.append(value)
            fault = f"an operand of `{op}` is no {slot.kind}"
            demands.append(Demand(sound, fault))
            if slot.kind.reads_sign():
                signed = arg.type.satisfies(slot.kind.suits_sign)
                demands.append(Demand(signed, fault, True))

    poisons = [nodes.any_poison(arg.poison) for arg in args]
    is_lazy = "lazy" in op.attributes
    if op.name == "If" or (
        op.target and not is_lazy and (op.is_block or not op.is_speculatable)
    ):
        fault = f"the new `{op}` has undefined behaviour: it is given poison"
        demands.append(Demand(negate(any_of(poisons)), fault))

    if op.target is None:
        node = _structural(case, name, op, args, operands, payloads[0], taken, is_new)
    else:
        for i, slot in enumerate(instance.operands):
            end = (
                None if op.variadic and not op.optional and i == op.required else i + 1
            )
            env[slot.name] = operands[i] if i < op.required else tuple(operands[i:end])
            if is_lazy:
                env[poison_flag(slot.name)] = any_of(poisons[i:end])
        for test in instance.requires:
            fault = f"the new `{op}` breaks its invariant, `{op.requires_text}`"
            only_payloads = variables(test) <= payload_names
            kept = holds(case, [test], env)
            kept = decide(kept) if instance.variables and only_payloads else kept
            demands.append(Demand(kept, fault, only_payloads))
        # A new effect takes the root's place, so externs give it the root's answers.
        effect = ROOT_VALUE if is_new or name == ROOT_BLOCK else name
        effect *= op.has_effect
        node, valid = _declared(case, name, op, instance, env, effect, unread)
        node.poison = any_of([node.poison, *(() if is_lazy else poisons)])
        node.permits = {n: evaluate(case, e, env).value for n, e in instance.permits}
        demands.append(Demand(valid, f"`{op}` loads a bool that is neither 0 nor 1"))
    node.op, node.instance, node.args, node.taken = op, instance, tuple(args), taken
    node.auxint, node.aux = payloads
    return node, [demand for demand in demands if demand.formula is not TRUE]


def invariants(case: Case, node: Node) -> Formula:
    """Whether a value, with its type settled, meets its op's `invariant` clauses."""
    op, instance = node.op, node.instance
    if not (op and instance and instance.invariants):
        return TRUE
    env: Bindings = {ROOT_VALUE: node}
    env |= {declared.name: value for declared, value in node.payloads}
    for arg, slot in zip(node.args, instance.operands, strict=True):
        env[slot.name], _ = read(case, arg, slot, f"`{op}` takes")
    return holds(case, instance.invariants, env)


def read(case: Case, node: Node, wanted: Slot, reader: str) -> tuple[Term, Formula]:
    """`nodes.view`, with its checks. `reader` starts the message if the kind is wrong."""
    if not slots_of(case.target).fits(node.slot, wanted):
        raise IllTyped(f"{reader} {wanted.kind}, but is given {node.slot.kind}")
    if node.slot is ANY and not nodes.is_integral(wanted):
        case.missing.add(f"a {wanted.kind} that a helper returns as a Value")
        node = unknown_value(case, node.name, wanted)
    if node.slot is not ANY:
        return nodes.view(case, node.stored, wanted)
    held = node.type.satisfies(slots_of(case.target).holder(wanted).kind.holds)
    value, sound = nodes.view_word(node.stored, wanted)
    return value, all_of([held, sound])


def _declared(
    case: Case,
    name: str,
    op: OpDecl,
    instance: Instance,
    env: Bindings,
    effect: str,
    unread: Collection[int],
) -> tuple[Node, Formula]:
    slot, inputs, earlier = instance.result, len(case.inputs), len(case.undefined)
    if instance.meaning is None:
        case.missing.add(op.name)
        value = case.boolean() if op.is_block else any_value(case, slot.type, name)
        found = Evaluated(value, [], TRUE, (), ())
    else:
        found = evaluate(case, instance.meaning, env, TRUE, effect, unread)
    undefined = tuple(case.undefined[earlier:])
    # What a load or an extern gives may depend on them, in a way that no term shows.
    may_settle = instance.meaning and len(case.inputs) - inputs == len(undefined)
    slot = BRANCH if op.is_block else slot
    node = nodes.new_node(case, name, slot, nodes.store(case, slot, found.value))
    node.panics, node.accesses, node.calls = found.panicked, found.accesses, found.calls
    node.undefined = undefined if may_settle else ()
    node.poison, node.left_open = found.poison, undefined
    return node, found.valid


def _structural(
    case: Case,
    name: str,
    op: OpDecl,
    args: Sequence[Node],
    operands: list[Term],
    auxint: Term,
    taken: int,
    is_new: bool,
) -> Node:
    known = slots_of(case.target)
    match op.name:
        case "If":
            return nodes.new_node(case, name, BRANCH, operands[0])
        case "First" | "Plain":
            return nodes.new_node(case, name, BRANCH, TRUE)
        case "Copy" | "Phi" | "Ret" | "Exit" if args:
            slot = args[taken].slot
            for arg in args:
                alike = known.fits(arg.slot, slot) or known.fits(slot, arg.slot)
                if not (alike or (_is_tuple(arg.slot) and _is_tuple(slot))):
                    raise IllTyped(f"the operands of `{op}` differ in kind")
            node = nodes.new_node(case, name, known.holder(slot), args[taken].stored)
            node.parts, node.poison = args[taken].parts, args[taken].poison
            if slot is ANY:
                node.type = args[taken].type
            return node
        case "MakeTuple" | "MakeResult" if all(arg.slot is not ANY for arg in args):
            if any(holds_memory(arg) for arg in args[:-1]):
                raise IllTyped("memory must be the last part of a tuple")
            slot = slots.tuple_of([arg.slot for arg in args])
            node = _pass_through(case, name, slot, tuple(arg.stored for arg in args))
            node.poison = (
                tuple(arg.poison for arg in args) if known.has_poison else FALSE
            )
            if op.name == "MakeResult" and len(args) < 2:  # then its type is no tuple
                node.type = node.type.part(0)
            return node
        case "Select0" | "Select1" | "SelectN" if args[0].slot is not ANY:
            index = number(SELECTORS[op], 64) if op in SELECTORS else auxint
            for i, slot in enumerate(slots.parts_of(args[0].slot)):
                if case.branch(index == i):
                    node = _pass_through(case, name, slot, args[0].stored[i])
                    node.poison = nodes.part_poison(args[0].poison, i)
                    return node
            if args[0].slot is not ANY_TUPLE:
                raise IllTyped(f"the operand of `{op}` has no such part")
            part = _open_part(case, args[0], index, is_new)
            node = _pass_through(case, name, part.slot, part.stored)
            node.parts, node.poison = part.parts, part.poison
            return node
        case "InitMem":
            return unknown_value(case, name, op.instances[0].result)
        case "Arg":
            scalars = [slot for slot in known.all if not slot.kind.parts]
            return unknown_value(case, name, case.choose(scalars))
    case.missing.add(f"`{op}` of a Value that a helper returns")
    return unknown_value(case, name, case.choose(known.all))


def holds_memory(node: Node) -> bool:
    kind = node.slot.kind
    return kind is kinds.MEM or kinds.MEM in kind.parts


def _is_tuple(slot: Slot) -> bool:
    return slot is ANY_TUPLE or bool(slot.kind.parts)


def _pass_through(case: Case, name: str, slot: Slot, stored: Term) -> Node:
    """A node that passes values on. On a machine, it may have any type of their class."""
    node = nodes.new_node(case, name, slots_of(case.target).holder(slot), stored)
    node.slot = slot
    return node


def _open_part(case: Case, whole: Node, index: Term, is_new: bool) -> Node:
    """A part of a tuple of unknown shape. Only a matched selector shows that it exists."""
    for known, part in whole.parts:
        if case.branch(known == index):
            return part
    if is_new:
        raise IllTyped("nothing shows that the tuple has the part that is selected")
    case.assume(index >= 0)
    slot = case.choose([*slots_of(case.target).all, ANY_TUPLE])
    whole.parts.append((index, unknown_value(case, "", slot)))
    return whole.parts[-1][1]
