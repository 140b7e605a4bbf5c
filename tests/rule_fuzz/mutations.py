"""Changes to a rule. Each raises Misfit where it does not apply.

`KEEPING` holds those that leave the two sides equal as values, so that only placement,
effects or the matcher can make the rule wrong. `SLIPS` are an author's mistakes.
"""

import re

from tests.rule_fuzz.declarations import slip, unique_name
from tests.rule_fuzz.instances import (
    INTEGERS,
    SELECTORS,
    Instance,
    Misfit,
    family,
    meet,
    operand_kinds,
)
from tests.rule_fuzz.terms import (
    REST,
    SAME,
    SUCCESSORS,
    Node,
    clone,
    is_name,
    is_node,
    mentions,
    name_of,
    nodes,
    parse,
    places,
)

_CONDITIONS = [
    *["{a}.Uses == 1", "{a}.Uses == 1", "{a}.Uses > 1", "{a}.Uses <= {b}.Uses"],
    *["{a}.Block == {b}.Block", "{a}.Block != b", "{a}.ID < {b}.ID", "{a} != {b}"],
    *[
        "{a}.Type == {b}.Type",
        "{a}.Type.Size() == {b}.Type.Size()",
        "{a}.Type.IsSigned()",
    ],
    *["{a}.Type.Size() >= 4", "{a}.Op != Phi", "{a}.Op == {b}.Op", "{a}.Op != Arg"],
]
_TYPES = [
    "typ.Int8",
    "typ.UInt32",
    "typ.Int64",
    "typ.UInt64",
    "typ.Bool",
    "typ.BytePtr",
]


class Mutator:
    def __init__(self, rule, world, rng):
        self.rule, self.world, self.rng = rule, world, rng
        self.types = Instance(rule.pattern, world.ops, rng).types
        self.names = list(mentions(rule.pattern))
        self.named = {node.name: node for node in nodes(rule.pattern)}
        # Holds the result, so that its root is a place like any other.
        self.top = Node("", [rule.result])

    def apply(self, change):
        change(self)
        self.rule.result = self.top.args[0]
        self.rule.name_nodes()

    def pick(self, choices):
        if not (choices := list(choices)):
            raise Misfit
        return self.rng.choice(choices)

    def chance(self, probability):
        return self.rng.random() < probability

    def declare(self, helper):
        self.rule.helpers = list(dict.fromkeys([*self.rule.helpers, helper]))

    def result_names(self):
        return [(n, i) for n, i in places(self.top) if n.args[i] in self.names]

    def like(self, kind, besides=()):
        """The names of matched values that fit `kind`, the root aside."""
        fitting = (
            n for n in self.names if meet(family(self.types[n]), kind) is not False
        )
        return [name for name in fitting if name != "v" and name not in besides]

    def random_node(self, fits, operand):
        """An op with a signature that `fits`. `operand(kind)` gives each operand."""
        for _ in range(300):
            op = self.rng.choice(self.world.drawn)
            signature = self.rng.choice(op.signatures)
            if op.name not in (*SELECTORS, "Copy") and fits(op, signature):
                count = len(signature.operands)
                count += (
                    self.rng.choice([1, 1, 1, 2] if op.name == "Phi" else [-1, 0, 1])
                    * op.variadic
                )
                kinds = operand_kinds(op, signature, count)
                node = Node(op.name, [operand(kind) for kind in kinds])
                node.auxint = self.rule.fresh("k") if op.auxints else ""
                node.aux = self.rule.fresh("k") if op.auxes or signature.aux else ""
                return node, kinds, signature
        raise Misfit

    def random_value(self, of, operand):
        kind = family(of)

        def part(signature):
            parts = signature.result if isinstance(signature.result, tuple) else ()
            return next((at for at, each in enumerate(parts) if meet(each, kind)), None)

        def fits(op, signature):
            return op.successors is None and (
                meet(signature.result, kind) or part(signature) is not None
            )

        node, _, signature = self.random_node(fits, lambda each: operand(each or kind))
        return (
            node
            if part(signature) is None
            else Node(f"Select{part(signature)}", [node])
        )

    def old_or_new(self, kind, besides=()):
        old = [name for name in self.like(kind, besides) if name not in self.named]
        likely = 0.8 if kind == family("mem") else 0.3
        return self.pick(old) if old and self.chance(likely) else self.rule.fresh()

    def rebuilt(self, node):
        """A result that builds `node` again, from the same operands."""
        if REST in node.args or SAME in node.args:
            raise Misfit
        if node.op == "Phi" and self.chance(0.8):  # that is seldom right
            raise Misfit
        op = self.world.ops[node.op]
        if op.auxints and not node.auxint and self.chance(0.8):
            node.auxint = self.rule.fresh("k")
        args = list(map(name_of, node.args))
        return Node(node.op, args, "", f"{node.name}.Type", node.auxint, node.aux)


def deepen(m):
    """A variable becomes a pattern."""
    variables = [
        n
        for n in m.names
        if n not in m.named and (m.types[n] != "ptr" or m.chance(0.1))
    ]
    name = m.pick(variables)
    shapes = [
        s
        for p in m.world.properties
        if p.name in str(m.rule.conditions)
        for s in p.shapes
    ]
    if shapes and m.chance(0.8):
        x, y = m.rule.fresh(), m.rule.fresh()
        text = re.sub(r"\bx\b", x, re.sub(r"\by\b", y, m.pick(shapes)))
        text = re.sub(r"\b_\b", lambda _: m.rule.fresh(), text)
        node = parse(text.replace("[c]", f"[{m.rule.fresh('k')}]"))
    else:
        node = m.random_value(m.types[name], lambda kind: m.old_or_new(kind, [name]))
    first, *others = [(n, i) for n, i in places(m.rule.pattern) if n.args[i] == name]
    if m.chance(0.3):
        for parent, at in others:
            parent.args[at] = clone(node)
    node.name = name
    first[0].args[first[1]] = node


def rebuild(m):
    """The result builds a matched value again."""
    parent, at = m.pick((n, i) for n, i in m.result_names() if n.args[i] in m.named)
    parent.args[at] = m.rebuilt(m.named[parent.args[at]])


def deepen_and_rebuild(m):
    m.apply(deepen)
    again = Mutator(m.rule, m.world, m.rng)
    again.apply(rebuild)
    m.top = again.top


def surround(m):
    """Both sides become an operand of the same op or block."""
    rule, kind = m.rule, family(m.types["v"])
    if m.world.ops[rule.pattern.op].successors is not None or SAME in rule.pattern.args:
        raise Misfit
    if isinstance(kind, tuple):
        node, at = Node(f"Select{m.rng.randrange(2)}", [""]), 0
    else:
        node, kinds, _ = m.random_node(
            lambda op, signature: any(meet(each, kind) for each in signature.operands),
            lambda each: m.old_or_new(each or kind),
        )
        at = m.pick(i for i, each in enumerate(kinds) if meet(each, kind))
        node.args += SUCCESSORS[: m.world.ops[node.op].successors or 0]
    inner, result = rule.fresh("n"), clone(node)
    rule.conditions = [re.sub(r"\bv\b", inner, text) for text in rule.conditions]
    for parent in nodes(m.top):
        parent.type = re.sub(r"\bv\b", inner, parent.type)
        parent.args = [
            a if is_node(a) else re.sub(r"\bv\b", inner, a) for a in parent.args
        ]
    if is_node(m.top.args[0]):
        m.top.args[0].type = m.top.args[0].type or f"{inner}.Type"
    rule.pattern.name = inner
    node.args[at], result.args[at] = rule.pattern, m.top.args[0]
    rule.pattern, m.top.args[0] = node, result


def reach(m):
    """The result or the condition finds a value through `.Args`."""
    parent, at = m.pick(places(m.rule.pattern))
    name, path = name_of(parent.args[at]), f"{parent.name}.Args[{at}]"
    helper = m.chance(0.3) and f"func operand{at}(of Value) Value = of.Args[{at}]"
    if helper:
        path = f"operand{at}({parent.name})"
    uses = [(n, i) for n, i in m.result_names() if n.args[i] == name]
    conditions = [re.sub(rf"\b{name}\b", path, text) for text in m.rule.conditions]
    if not uses and conditions == m.rule.conditions:
        raise Misfit
    m.rule.conditions = conditions
    if helper:
        m.declare(helper)
    for node, index in uses:
        node.args[index] = path


def untie(m):
    """The condition tests what the pattern did: a repeated name, a payload or an op."""
    parent, at = m.pick(places(m.rule.pattern))
    term, name = parent.args[at], m.rule.fresh()
    if not is_node(term):
        if mentions(m.rule.pattern)[term] < 2:
            raise Misfit
        parent.args[at] = name
        m.rule.conditions.insert(
            0, m.pick([f"{name} == {term}", f"{name}.ID == {term}.ID"])
        )
    elif term.auxint.lstrip("-").isdigit():
        m.rule.conditions.insert(0, f"{term.name}.AuxInt == {term.auxint}")
        term.auxint = ""
    elif (
        term.args
        and all(map(is_name, term.args))
        and not (term.auxint or term.aux or term.type)
    ):
        parent.args[at] = term.name
        left = mentions(m.rule.pattern)
        tests = [f"{term.name}.Op == {term.op}"]
        for index, arg in enumerate(term.args):
            path = f"{term.name}.Args[{index}]"
            if arg in left:
                tests.append(f"{path} == {arg}")
            else:
                m.rule.conditions = [
                    re.sub(rf"\b{arg}\b", path, c) for c in m.rule.conditions
                ]
                for node in nodes(m.top):
                    node.args = [path if each == arg else each for each in node.args]
        m.rule.conditions[:0] = tests
    else:
        raise Misfit


def choose(m):
    """An expression chooses among values."""
    parent, at = m.pick(m.result_names())
    name = parent.args[at]
    other = m.pick(m.like(family(m.types[name])))
    test = f"{other} == {name}" if m.chance(0.7) else _condition(m)
    parent.args[at] = f"either({test}, {other}, {name})"
    m.declare("func either(c bool, x Value, y Value) Value = if c then x else y")


def hoist(m):
    if not is_node(m.top.args[0]) or m.types["v"] == "void":
        raise Misfit
    m.rule.block = f"{m.pick(m.names[1:] or m.names)}.Block"


def ask_elsewhere(m):
    """A question about the root's block is asked of another."""
    at = m.pick(i for i, text in enumerate(m.rule.conditions) if ", b)" in text)
    text = m.rule.conditions[at]
    m.rule.conditions[at] = text.replace(", b)", f", {m.pick(m.names)}.Block)")


def _condition(m):
    if "level" in m.world.target.options and m.chance(0.1):
        return "config.level >= 1"
    values = [name for name in m.names if m.types[name] != "void"]
    return m.pick(_CONDITIONS).format(a=m.pick(values), b=m.pick(values))


def restrict(m):
    m.rule.conditions.append(_condition(m))


def speculate(m):
    """The result computes something more, and cancels it."""
    parent, at = m.pick(
        (n, i) for n, i in m.result_names() if m.types[n.args[i]] in INTEGERS - {"ptr"}
    )
    name = parent.args[at]
    width = m.types[name].lstrip("uint")
    extra = m.random_value(m.types[name], lambda kind: m.pick(m.like(kind)))
    for node in nodes(extra):
        op = m.world.ops[node.op]
        node.auxint = m.pick(op.auxints[:12]) if node.auxint else ""
        node.aux = f"{name}.Type" if node.aux else ""
    extra.type = f"{name}.Type"
    inner = Node(f"And{width}", [name, extra])
    parent.args[at] = Node(f"Or{width}", [inner, name])


def join(m):
    """A value of the pattern comes through a phi."""
    parent, at = m.pick(places(m.rule.pattern))
    term = parent.args[at]
    if is_node(term):
        other = clone(term, name="") if m.chance(0.75) else m.rule.fresh()
    else:
        other = m.pick(
            n for n in m.like(family(m.types[term]), [term]) if n not in m.named
        )
    parent.args[at] = Node("Phi", [term, other][:: m.pick([1, -1])])


def open_end(m):
    node = m.pick(n for n in m.named.values() if m.world.ops[n.op].variadic)
    if REST in node.args or SAME in node.args:
        raise Misfit
    if len(node.args) > 1 and m.chance(0.6):
        node.args.pop()
    node.args.append(REST)


def vary(m):
    """An op gives way to one that computes the same, or nearly."""
    node = m.pick([*m.named.values(), *nodes(m.top)[1:]])
    model = re.sub(r"v[0-9a-f]{8}$", "", node.op)
    choices = [*m.world.variants[model], m.world.lowering(model), model]
    node.op = m.pick(op for op in choices if op in m.world.ops and op != node.op)
    if not m.world.ops[node.op].signatures[0].aux and node.aux in ("t", "u"):
        node.aux = ""


def contract(m):
    """A condition or a payload moves into a helper with a contract, perhaps a false one."""
    rule = m.rule
    kinds = {
        node.auxint: f"int{digits[0]}"
        for node in m.named.values()
        if node.auxint in ("c", "d") and (digits := re.findall(r"^Const(\d+)", node.op))
    }

    def call(text, of, promise):
        if not kinds or "." in text or re.search(r"\b[xyz]\b", text):
            raise Misfit
        body = slip(text, m.rng) if m.chance(0.5) else text
        params = ", ".join(f"{name} {kind}" for name, kind in kinds.items())
        rest = f"({params}) (r {of})  ensures {promise}  = {body}"
        rule.helpers.append(f"func {(name := unique_name('helper', rest))}{rest}")
        return f"{name}({', '.join(kinds)})"

    if rule.conditions and m.chance(0.7):
        text = " && ".join(rule.conditions)
        rule.conditions = [call(text, "bool", f"!r || ({text})")]
    else:
        node = m.pick(
            n for n in nodes(m.top) if n.auxint and re.fullmatch(r"Const\d+", n.op)
        )
        node.auxint = call(node.auxint, f"int{node.op[5:]}", f"r == ({node.auxint})")


def retype(m):
    node = m.pick(nodes(m.top)[1:])
    node.type = m.pick(_TYPES) if m.chance(0.5) else f"{m.pick(m.names)}.Type"


def mistake_name(m):
    parent, at = m.pick([*places(m.top), *places(m.rule.pattern)])
    old = name_of(parent.args[at])
    kind = (
        family(self_type) if (self_type := m.types.get(old)) else family(m.types["v"])
    )
    parent.args[at] = m.pick(m.like(kind, [old]))


def mistake_order(m):
    node = m.pick(n for n in [*m.named.values(), *nodes(m.top)] if len(n.args) > 1)
    at = -2 if node.args[-1] in SUCCESSORS else 0
    node.args[at], node.args[at + 1] = node.args[at + 1], node.args[at]


def mistake_op(m):
    node = m.pick([*m.named.values(), *nodes(m.top)[1:]])

    def shape(op):
        operands = op.signatures[0].operands
        return op.successors, operands if op.successors != 0 else (), bool(op.auxints)

    old = m.world.ops[node.op]
    every = m.world.drawn if old.successors is None else m.world.ops.values()
    node.op = m.pick(
        op.name for op in every if op is not old and shape(op) == shape(old)
    )


def mistake_token(m):
    if m.rule.conditions and m.chance(0.6):
        at = m.rng.randrange(len(m.rule.conditions))
        m.rule.conditions[at] = slip(m.rule.conditions[at], m.rng)
    else:
        node = m.pick(n for n in [*m.named.values(), *nodes(m.top)] if n.auxint)
        node.auxint = slip(node.auxint, m.rng)


def forget_condition(m):
    m.rule.conditions.remove(m.pick(m.rule.conditions))


def forget_payload(m):
    node = m.pick(
        n for n in [*m.named.values(), *nodes(m.top)] if n.auxint or n.aux or n.type
    )
    setattr(node, m.pick(s for s in ("auxint", "aux", "type") if getattr(node, s)), "")


KEEPING = [
    *[deepen] * 4,
    *[deepen_and_rebuild, surround, vary, reach, hoist] * 3,
    *[rebuild, restrict, join, open_end, contract, untie] * 2,
    *[choose, speculate, ask_elsewhere, ask_elsewhere],
]
SLIPS = [
    *[mistake_name, mistake_order, mistake_op, mistake_token, forget_condition],
    *[forget_payload, retype],
]
