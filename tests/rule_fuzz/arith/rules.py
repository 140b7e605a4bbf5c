"""Draws a rule: a law, some changes that keep it true, perhaps a slip, and its widths."""

import re
from dataclasses import dataclass

from tests.rule_fuzz.arith.laws import (
    LAWS,
    attributes,
    op_of,
    operands,
    set_attributes,
    term,
)
from tests.rule_fuzz.terms import Node, Rule, clone, is_name, is_node, nodes

FLOATS = ("float16", "bfloat16", "float32", "float64")
WIDTHS = (1, 2, 2, 3, 3, 4, 5, 5, 6, 7, 7, 8, 8, 9, 13, 16, 31, 32, 33, 63, 64)
FLAGS = {
    **dict.fromkeys(("addi", "subi", "muli", "shli"), ("nsw", "nuw")),
    **dict.fromkeys(("addf", "subf", "negf", "cmpf"), ("nnan", "ninf", "nsz", "afn")),
    "Scale": ("exact",),
}
_OPEN, _SLIPS = (
    0.02,
    0.25,
)  # the shares of rules that fix no width, and that may be wrong
_INTEGER = "addi addi subi andi ori xori shli shrui shrsi minsi maxui Both Offset"
_BINARY = {
    **dict.fromkeys("TNBH", _INTEGER.split()),
    "Z": ["BigAdd", "BigMin"],
}
_COMMUTATIVE = ("addi", "muli", "andi", "ori", "xori", "minsi", "maxui", "BigAdd")
_IDENTITIES = [
    "(Freeze X)", "(addi {nsw: true} X #0)", "(xori X #0)", "(andi X #-1)", "(Scale X)",
    "(Offset X)", "(Head X X)", "(Both X X)", "(divui X #1)", "(shli {nuw: true} X #0)",
]  # fmt: skip
_SIBLINGS = [
    "addi subi ori xori", "andi Both minui", "shli shrui shrsi", "divui divsi remui",
    "minsi minui maxsi", "extsi extui", "addf subf", "BigDiv BigMod", "Low High",
]  # fmt: skip


@dataclass
class Draft:
    rule: Rule
    sort: str  # of the root
    fixed: dict  # the types of those sorts that the rule fixes

    def places(self, side, sorts=_BINARY):
        """Each (node, index, sort) of a single operand on one side."""
        return [
            (node, i, of)
            for node, i, of in operands(side, self.sort)
            if of in sorts and (is_node(node.args[i]) or is_name(node.args[i]))
        ]


def draw_types(rng, root=None):
    """A type for each sort. `root` is the width of T, if that is settled."""
    wide = root or rng.choice(WIDTHS)
    of = rng.choice([*FLOATS, *FLOATS[:2]])
    return {
        "T": f"int{wide}",
        "N": f"int{rng.randint(1, max(1, wide - 1))}",
        "B": "int1",
        "F": of,
        "G": rng.choice(FLOATS[: 2 + (of == "float64")]),
        "H": f"int{of[-2:]}",
        "Z": "bigint",
        "R": "Span",
    }


def draw(rng, laws=LAWS, open_share=_OPEN):
    sort, pattern, conditions, result = rng.choice(laws)
    tests = [test.strip() for test in conditions.split("&&") if test.strip()]
    draft = Draft(Rule(term(pattern), tests, term(result)), sort, {})
    for _ in range(rng.choice([0, 1, 1, 2, 2, 2, 3])):
        rng.choice(_KEEPING)(draft, rng)
    if rng.random() < _SLIPS:
        rng.choice(_SLIPPING)(draft, rng)
    if rng.random() >= open_share:
        _fix_types(draft, rng)
    if rng.random() < 0.04:
        _add_other_order(draft, rng)
    draft.rule.name_nodes()
    return draft


def _binary(sort, args, rng):
    name = rng.choice(_BINARY[sort])
    node = Node(f"arith.{name}" if name.islower() else name, args)
    flags = [flag for flag in FLAGS.get(name, ()) if rng.random() < 0.3]
    set_attributes(node, dict.fromkeys(flags, "true"))
    return node


def _fix_types(draft, rng):
    pattern = draft.rule.pattern
    has_record = any(op_of(node) == "Join" for node in nodes(pattern))
    types = draw_types(rng, 8 if has_record else None)
    places = [(Node("", [pattern]), 0, draft.sort), *operands(pattern, draft.sort)]
    # A variable cannot be given a type, so a node is preferred.
    for node, i, of in sorted(places, key=lambda p: not is_node(p[0].args[p[1]])):
        if of in tuple("TNFG") and of not in draft.fixed:
            draft.fixed[of] = types[of]
            if not is_node(name := node.args[i]):
                op = "arith.negf" if of in "FG" else "Offset"
                _define(draft, name, Node(op, [draft.rule.fresh()]))
            typed = next(n for n in nodes(pattern) if name in (n, n.name))
            typed.type = f"typ.{types[of].capitalize().replace('Bf', 'BF')}"


def _define(draft, name, node):
    """Let a variable of the pattern be a node, where it first stands."""
    node.name = name
    places = operands(draft.rule.pattern, draft.sort)
    parent, i = next((n, i) for n, i, _ in places if n.args[i] == name)
    parent.args[i] = node


def _add_other_order(draft, rng):
    """Put before the rule its copy, which takes one order of the root's operands."""
    rule = draft.rule
    if op_of(rule.pattern) in _COMMUTATIVE:
        first = Rule(clone(rule.pattern), [*rule.conditions], clone(rule.result))
        first.pattern.op = first.pattern.op.removesuffix("!") + "!"
        first.pattern.args.reverse()
        first.names = rule.names
        first.name_nodes()
        rule.earlier = first


def _in_context(draft, rng):
    rule = draft.rule
    if draft.sort in _BINARY:
        other, side = rule.fresh(), rng.choice([1, -1])
        rule.pattern = _binary(draft.sort, [rule.pattern, other][::side], rng)
        rule.result = Node(rule.pattern.op, [rule.result, other][::side])
        rule.result.aux = rng.choice(["", rule.pattern.aux])


def _spell_out_variable(draft, rng):
    rule = draft.rule
    named = {node.name for node in nodes(rule.pattern)}
    places = [(n.args[i], of) for n, i, of in draft.places(rule.pattern)]
    if free := [(x, of) for x, of in places if is_name(x) and x not in named]:
        name, of = rng.choice(free)
        node = _binary(of, [rule.fresh(), rule.fresh()], rng)
        _define(draft, name, node)
        for parent, i, _ in draft.places(rule.result):
            if parent.args[i] == name and rng.random() < 0.3:
                parent.args[i] = clone(node, name="")


def _pad_result(draft, rng):
    rule, whole = draft.rule, Node("", [draft.rule.result])
    places = [(whole, 0, draft.sort), *draft.places(rule.result, tuple("TNB"))]
    node, i, of = rng.choice(places)
    if of in "TNB":
        padded = term(rng.choice(_IDENTITIES))
        padded.args = [clone(node.args[i]) if x == "X" else x for x in padded.args]
        node.args[i] = padded
        rule.result = whole.args[0]


def _set_flag(side, rng):
    if able := [node for node in nodes(side) if op_of(node) in FLAGS]:
        node = rng.choice(able)
        set_attributes(
            node, {rng.choice(FLAGS[op_of(node)]): "true"} | attributes(node)
        )


def _flag_pattern(draft, rng):
    _set_flag(draft.rule.pattern, rng)


def _order_operands(draft, rng):
    if able := [n for n in nodes(draft.rule.pattern) if op_of(n) in _COMMUTATIVE]:
        node = rng.choice(able)
        node.op = node.op.removesuffix("!") + "!"


def _test_width(draft, rng):
    if draft.sort in "TN":
        test = rng.choice(["> 1", "!= 8", "< 33", "% 2 == 1"])
        draft.rule.conditions.append(f"width(v) {test}")


def _flag_result(draft, rng):
    _set_flag(draft.rule.result, rng)


def _either_side(draft):
    return nodes(draft.rule.pattern) + nodes(draft.rule.result)


def _drop_attribute(draft, rng):
    if able := [node for node in nodes(draft.rule.pattern) if "true" in node.aux]:
        node = rng.choice(able)
        set_attributes(node, {k: x for k, x in attributes(node).items() if x != "true"})


def _drop_condition(draft, rng):
    del draft.rule.conditions[:1]


def _drop_freeze(draft, rng):
    for node in nodes(draft.rule.result):
        node.op = node.op.replace("Freeze", "Offset")


def _use_sibling(draft, rng):
    node = rng.choice(_either_side(draft))
    for family in map(str.split, _SIBLINGS):
        if op_of(node) in family:
            name = rng.choice(family)
            node.op = f"arith.{name}" if name.islower() else name
            node.aux = node.aux if FLAGS.get(name) == FLAGS.get(family[0]) else ""
            return


def _change_number(draft, rng):
    if able := [node for node in _either_side(draft) if node.auxint]:
        node = rng.choice(able)
        other = rng.choice(["0", "1", "-1", "2", "3", "127", "128", "255"])
        node.auxint = re.sub(r"-?\b\d+\b", other, node.auxint, count=1)


def _swap_result(draft, rng):
    if able := [node for node in nodes(draft.rule.result) if len(node.args) == 2]:
        rng.choice(able).args.reverse()


_KEEPING = [
    *[_in_context, _spell_out_variable, _pad_result] * 3,
    *[_flag_pattern, _flag_pattern, _order_operands, _test_width],
]
_SLIPPING = [
    *[_flag_result, _flag_result, _drop_attribute, _drop_condition, _drop_freeze],
    *[_use_sibling, _use_sibling, _change_number, _swap_result],
]
