"""What a rewrite must keep besides values: placement, one live memory, effects and faults.

The checker adds the guards that make most of this true. They are conditions like any
other, so a guard that is lacking shows here as a fault.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile

import z3

from dslc.model import types
from dslc.model.declarations import OpDecl
from dslc.model.rules import Build
from dslc.model.structural import ALIASES, MAKE_RESULT, PHI
from dslc.prove import nodes, values
from dslc.prove.evaluation import evaluate
from dslc.prove.matching import Match
from dslc.prove.nodes import NOW, Access, Node
from dslc.prove.operations import holds_memory, operand_slots, read
from dslc.prove.rewriting import Replacement, Violation, anchors_of, before, reached
from dslc.smt import memory
from dslc.smt.terms import (
    FALSE,
    TRUE,
    Formula,
    all_of,
    any_of,
    equals,
    negate,
    subterms,
)


def faults(found: Match, made: Replacement) -> Iterator[Violation]:
    """Yield the violations. What has no model is added to `case.unsafe`."""
    assert made.root
    yield from _structural_ops(found, made, made.root)
    for node, build in made.builds.items():
        _check_place(found, node, build)
    yield from _one_memory(found, made, made.root)
    yield from _effects(found, made)
    yield from _new_accesses(found, made)


def _op(node: Node) -> OpDecl:
    assert node.op
    return node.op


def _structural_ops(found: Match, made: Replacement, new: Node) -> Iterator[Violation]:
    old = found.root
    if _op(old).successors == 0 and new.op is not old.op:
        yield Violation(
            TRUE, f"the block ends in `{new.op}`, and no longer in `{old.op}`"
        )
    returned = [n for n in old.walk() if n.op is MAKE_RESULT]
    wanted = [new] if old.op is MAKE_RESULT else new.args * (_op(old).name == "Ret")
    for node in wanted:
        if node.op is not MAKE_RESULT and node not in old.args[: _op(old).is_block]:
            yield Violation(TRUE, "`Ret` needs a `MakeResult`")
    for node in made.builds:
        if node.op is MAKE_RESULT and node in wanted and returned:
            retyped = negate(node.type.equals(returned[-1].type))
            yield Violation(retyped, "the new `MakeResult` has another type")
        elif _op(node).name in ("Arg", "InitMem", "MakeResult"):
            found.case.missing.add(f"a new `{node.op}`")


def _is_load(node: Node) -> bool:
    op = _op(node)
    return op.takes_memory and not op.gives_memory and op.target is not None


def _check_place(found: Match, node: Node, build: Build) -> None:
    """A value that is not made beside the root must be safe to compute where it is made."""
    case, op = found.case, build.op
    others = node.args[:-1] if op.takes_memory else node.args
    if op.target and any(map(holds_memory, others)):
        case.unsafe.add(f"memory within an operand of `{op}`")
    anchored = _is_load(node) and any(
        anchor.moment == NOW and anchor.args[-1] is node.args[-1]
        for anchor in anchors_of(found, build)
    )
    if build.home and not (op.is_speculatable or (anchored and op.is_pure)):
        case.unsafe.add(f"a new `{op}` away from the root")
    if build.home and build.home.block and node.moment == NOW:
        block = evaluate(case, build.home.block, found.bindings, found.fires)
        there = nodes.in_block(case, block.value)
        if block.panics or not there or there.moment != NOW:
            case.unsafe.add("an `@` block that may not dominate the root")


def _history(node: Node) -> list[Node]:
    """The node, and then each earlier memory that it is known to follow."""
    found = [node]
    while node.args and node.op is not PHI:
        if not (node.op in ALIASES or holds_memory(node.args[-1])):
            break
        found.append(node := node.args[-1])
    return found


def _makes_memory(node: Node) -> bool:
    return holds_memory(node) and node.op not in ALIASES


def _maker(state: Node) -> Node:
    """The value that made a state of memory, past any other names for it."""
    history = _history(state)
    return next(filter(_makes_memory, history), history[-1])


def _repacks_tuple(node: Node) -> bool:
    """Whether it only passes on the memory of the tuple that it takes."""
    takes_tuple = node.args and isinstance(node.args[-1].slot.type, types.TupleType)
    return bool(takes_tuple and _op(node).is_pure and not node.accesses)


def _replaced(found: Match) -> Node:
    """The root, or the op whose memory it selects if the rule destroys that op."""
    root = found.root
    clobbered = (found.bindings.get(name) for name in found.rule.clobbered)
    if root.op in ALIASES and holds_memory(root) and root.args[-1] in clobbered:
        return root.args[-1] if root.args[-1].op else root
    return root


def _one_memory(found: Match, made: Replacement, new: Node) -> Iterator[Violation]:
    case, old = found.case, found.root
    stores = [node for node in made.builds if _makes_memory(node)]
    own = old.args[-1] if _op(old).takes_memory else None
    for node in filter(_is_load, made.builds):
        state, history = node.args[-1], _history(node.args[-1])
        source = _maker(state)
        at_root = source in stores or (own and source is _maker(own))
        placed = at_root or (made.builds[node].home and state not in made.builds)
        placed = placed or not case.dialect.runs_here  # its rule has demands instead
        if not placed or any(n in stores and n not in history for n in node.walk()):
            case.unsafe.add(f"a new `{node.op}` of a memory that may be gone")
        if own and state in (earlier := _history(own)):
            for passed in earlier[: earlier.index(state)]:
                if _op(passed).has_effect:
                    yield Violation(
                        TRUE, f"the new `{node.op}` moves above `{passed.op}`"
                    )

    after = _history(new) if holds_memory(old) else []
    if stray := [node for node in stores if node not in after]:
        yield Violation(TRUE, f"the new `{stray[0].op}` leaves two memories live")
    if not holds_memory(old):
        return
    past = _history(old)
    start = next((node for node in after if node in past), None)
    if not start or any(
        _makes_memory(node) and node not in stores
        for node in after[: after.index(start)]
    ):
        case.unsafe.add("a memory that does not follow from the root's")
        return
    skipped = past[: past.index(start)]
    while skipped and not _makes_memory(skipped[-1]):
        skipped.pop()
    if stores and not skipped:
        yield Violation(TRUE, f"the new `{stores[0].op}` leaves two memories live")
    for node in skipped[1:]:
        passes_it_on = _repacks_tuple(node) or node.op is MAKE_RESULT
        if passes_it_on and not case.dialect.runs_here:
            continue
        fault = (
            f"the `{node.op}` that it skips may stay, and then two memories are live"
        )
        removable = _op(node).is_pure or node is _replaced(found)
        dies = removable and node not in new.walk()
        yield Violation(nodes.uses(case, node) != 1 if dies else TRUE, fault)


def _effects(found: Match, made: Replacement) -> Iterator[Violation]:
    old = _replaced(found)
    effects = [node for node in made.builds if _op(node).has_effect]
    if _op(old).has_effect and _op(old).gives_memory and old.accesses:
        # An atomic may be lowered to an access with barriers around it.
        effects = [n for n in effects if n.accesses or n.calls or not holds_memory(n)]
    if len(effects) > _op(old).has_effect:
        yield Violation(
            TRUE, f"the result has one effect more, that of `{effects[-1].op}`"
        )
    elif len(effects) < _op(old).has_effect:
        yield Violation(TRUE, f"the result drops the effect of `{old.op}`")
    elif effects:
        earlier = takewhile(lambda node: node is not effects[0], made.builds)
        runs = negate(any_of(node.panics for node in earlier))
        same = _same_effect(found, old, effects[0], runs)
        yield Violation(negate(same), "the result has another effect", None, None)
    for node in made.builds:
        if _op(old).takes_memory and _op(node).takes_memory and not _op(node).is_pure:
            agree = memory.agree(old.args[-1].stored, node.args[-1].stored)
            matters = TRUE if node in effects else node.panics
            fault = f"a store moves past the new `{node.op}`"
            yield Violation(all_of([matters, negate(agree)]), fault, None, None)


def _same_effect(found: Match, old: Node, new: Node, runs: Formula) -> Formula:
    """An effect is the externs that it calls, or else its op with what that is given."""
    case = found.case
    op, same = _op(old), []
    if [call.helper for call in old.calls] != [call.helper for call in new.calls]:
        return FALSE
    for mine, theirs in zip(old.calls, new.calls, strict=True):
        same.append(equals(mine.when, all_of([runs, theirs.when])))
        params = [param.type for param in mine.helper.params]
        args = values.all_equal(case, params, mine.args, theirs.args)
        same.append(any_of([negate(mine.when), args]))
    if old.calls:
        return all_of(same)
    addressing: set[int] = set()
    if new.op is op and _has_address_payloads(found, old):
        pairs = zip(old.accesses, new.accesses, strict=True)
        same += (equals(mine.address, theirs.address) for mine, theirs in pairs)
        addressing = {t.get_id() for a in old.accesses for t in subterms(a.address)}
    elif new.op is op:
        same.append(values.same_payloads(case, old, new))
    else:
        case.trusted.add("an op with an `effect` standing for another")
        if op.gives_memory:
            return runs
        if len(old.args) != len(new.args):
            case.unsafe.add(f"the effect of `{new.op}`, beside that of `{op}`")
            return TRUE
    assert old.instance
    slots = operand_slots(op, old.instance, len(old.args))
    for slot, *pair in zip(slots, old.args, new.args, strict=False):
        if slot.type is not types.MEM:
            mine, theirs = (read(case, arg, slot, f"`{op}` takes")[0] for arg in pair)
            if not (z3.is_bv(mine) and mine.get_id() in addressing):
                same.append(values.equal(case, slot.type, mine, theirs))
    return all_of([runs, *same]) if len(old.args) == len(new.args) else FALSE


def _has_address_payloads(found: Match, node: Node) -> bool:
    """Whether it is one of Go's atomics with an offset and a symbol to fold into."""
    op = _op(node)
    is_atomic = op.gives_memory and node.accesses and not found.case.dialect.runs_here
    return bool(is_atomic and op.auxint and op.aux)


def _new_accesses(found: Match, made: Replacement) -> Iterator[Violation]:
    """Only the bytes that the match touches are known not to fault."""
    for node, build in made.builds.items():
        earlier = before(found, build)
        matched = dict.fromkeys(earlier or found.root.walk())
        known = [a for n in matched if n.moment == NOW for a in n.accesses]
        if build.op.has_effect and not found.case.dialect.runs_here:
            continue  # Go does an atomic on a byte as one on its aligned word
        for access in node.accesses:
            alike = [other for other in known if other.writes >= access.writes]
            verb = "writes" if access.writes else "reads"
            fault = f"the new `{node.op}` {verb} a byte that the match does not"
            outside = negate(_covered(found, access, alike))
            fails = all_of([reached(made, node), access.when, outside])
            yield Violation(fails, fault, None, earlier)


def _covered(found: Match, access: Access, known: list[Access]) -> Formula:
    distances = [z3.simplify(other.address - access.address) for other in known]
    found.case.overlaps += (
        memory.Overlap(d) for d in distances if not z3.is_bv_value(d)
    )
    return all_of(
        any_of(
            all_of([other.when, z3.ULT(byte - distance, other.size)])
            for other, distance in zip(known, distances, strict=True)
        )
        for byte in range(access.size)
    )
