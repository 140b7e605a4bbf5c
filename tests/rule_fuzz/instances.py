"""Chooses what a pattern leaves open: types, payloads, and how many operands it has."""

from tests.rule_fuzz.terms import REST, SAME, SUCCESSORS, Node, is_node, nodes

_FAMILIES = [
    frozenset({f"int{width}", f"uint{width}", *["ptr"] * (width == 64)})
    for width in (8, 16, 32, 64)
]
INTEGERS = frozenset().union(*_FAMILIES)
WORDS = _FAMILIES[-1]
SELECTORS = ("Select0", "Select1", "SelectN")
_SCALARS = INTEGERS | {"bool"}
_FLAGS = frozenset({"flags"})


class Misfit(Exception):
    """The random choices so far cannot be completed. Try again."""


def family(of):
    """The kind of the types that differ from `of` only in sign."""
    if isinstance(of, tuple):
        return tuple(map(family, of))
    return next((each for each in _FAMILIES if of in each), frozenset({of}))


def is_register(kind):
    return isinstance(kind, frozenset) and kind >= _SCALARS


def meet(kind, wanted):
    """What both kinds allow, or False. `wanted` may be a dict of some parts of a tuple."""
    if kind is None or wanted is None:
        return wanted if kind is None else kind
    if isinstance(kind, frozenset) or isinstance(wanted, frozenset):
        return (type(kind) is type(wanted) and kind & wanted) or False
    if isinstance(kind, dict):
        return wanted
    parts = wanted if isinstance(wanted, dict) else dict(enumerate(wanted))
    met = tuple(meet(part, parts.get(at)) for at, part in enumerate(kind))
    return max(parts) < len(kind) and False not in met and met


def operand_kinds(op, signature, count):
    return (signature.operands + signature.operands[-1:] * count * op.variadic)[:count]


def takes_memory(op):
    return op.signatures[0].operands[-1:] == (frozenset({"mem"}),)


class Instance:
    """`root` is a copy of the pattern with nothing left open, and `types` has each name's.

    With `loose`, a variable may be wider than its user reads, as it is after lowering.
    """

    def __init__(self, pattern, ops, rng, wanted=None, loose=False):
        self.ops, self.rng, self.loose = ops, rng, loose
        self.types, self.bound, self.limits = {}, {}, {}
        self.addresses, self.whole_registers = set(), set()
        self.root = self._spell_out(pattern)
        for node in nodes(self.root):
            self._note_limits(node)
        self._assign(self.root, wanted)

    def _spell_out(self, term):
        if not is_node(term):
            return term
        op = self.ops[term.op]
        args = [
            self._spell_out(a) for a in term.args if a not in (REST, SAME, *SUCCESSORS)
        ]
        more = 0
        if SAME in term.args:
            more = len(op.signatures[0].operands) - op.variadic
        if op.variadic and (SAME in term.args or REST in term.args):
            more += self.rng.choice([0, 1, 1, 2, 3])
        args += [f"{term.name}_{at}" for at in range(more)]
        least = len(op.signatures[0].operands) - op.variadic
        if (
            not (args or not op.variadic)
            or len(args) < least
            or (len(args) > least and not op.variadic)
        ):
            raise Misfit
        auxint, aux = self._payload(term.auxint, op.auxints), self._payload(
            term.aux, op.auxes
        )
        if not (op.auxes or op.signatures[0].aux):
            aux = ""  # the interpreter knows no symbol's address
        if term.op == "SelectN" and not term.auxint.isdigit():
            auxint = str(self.rng.randrange(5))
        return Node(term.op, args, term.name, term.type, auxint, aux)

    def _payload(self, written, choices):
        if not choices or written in ("true", "false", *choices):
            return written
        if written and not written.isidentifier():
            return (
                written if written.lstrip("-").isdigit() else self.rng.choice(choices)
            )
        if written in self.bound and self.rng.random() < 0.7:
            return self.bound[written]
        # A repeated name sometimes gets a neighbour, which the matcher must tell apart.
        if self.bound.get(written) in choices:
            return choices[choices.index(self.bound[written]) - self.rng.randint(0, 1)]
        chosen = self.rng.choice(choices[: self.rng.choice([8, 14, 99])])
        return self.bound.setdefault(written, chosen) if written else chosen

    def _note_limits(self, node):
        op = self.ops[node.op]
        if takes_memory(op) and len(node.args) > 1:
            first = node.args[0]
            self.addresses.update([first] if not is_node(first) else first.args[:1])
        if len(op.signatures) == 1:
            kinds = operand_kinds(op, op.signatures[0], len(node.args))
            for arg, kind in zip(node.args, kinds, strict=True):
                if not is_node(arg):
                    self.limits[arg] = meet(self.limits.get(arg), kind) or kind
                    if is_register(kind):
                        self.whole_registers.add(arg)

    def _choose(self, kind, name=""):
        if kind is False:
            raise Misfit
        if isinstance(kind, dict):
            count = max(kind) + self.rng.randint(1, 2) + (max(kind) == 0)
            kind = tuple(kind.get(at) for at in range(count))
        if isinstance(kind, tuple):
            return tuple(map(self._choose, kind))
        kind = kind or INTEGERS
        if "ptr" in kind and name in self.addresses:
            return "ptr"
        if kind & WORDS and self.rng.random() < 0.5:
            kind &= WORDS
        return self.rng.choice(sorted(kind - {"bool", "ptr"} or kind))

    def _could_be(self, term, kind):
        if not is_node(term):
            known = self.types.get(term)
            limit = family(known) if known else self.limits.get(term)
            return self.loose or meet(limit, kind) is not False
        return any(
            meet(s.result, kind) is not False for s in self.ops[term.op].signatures
        )

    def _assign(self, term, wanted):
        if not is_node(term):
            return self._assign_variable(term, wanted)
        if term.name in self.types:
            wanted = meet(family(self.types[term.name]), wanted)
        if term.type in self.types:
            known = self.types[term.type]
            wanted = meet(
                family(known) if isinstance(known, tuple) else frozenset({known}),
                wanted,
            )
        if wanted is False:
            raise Misfit
        if term.op in ("Phi", "Copy"):
            first, *others = sorted(
                term.args, key=lambda a: not (is_node(a) or self.limits.get(a))
            )
            of = self._assign(first, wanted)
            for arg in others:
                self._assign(arg, family(of))
        elif term.op in SELECTORS:
            at = int(term.auxint or term.op[-1])
            parts = self._assign(term.args[0], {at: wanted})
            if not isinstance(parts, tuple) or at >= len(parts):
                raise Misfit
            of = parts[at]
        elif term.op == "MakeTuple":
            parts = (
                dict(enumerate(wanted)) if isinstance(wanted, tuple) else wanted or {}
            )
            if not isinstance(parts, dict) or len(term.args) < 2:
                raise Misfit
            of = tuple(
                self._assign(arg, parts.get(at)) for at, arg in enumerate(term.args)
            )
        else:
            of = self._assign_by_signature(term, wanted)
        if term.type.isidentifier():
            self.types.setdefault(term.type, of)
        self.types[term.name] = of
        return of

    def _assign_variable(self, name, wanted):
        if name not in self.types:
            kind = meet(self.limits.get(name), wanted)
            of = self._choose(kind, name)
            if self.loose and of in INTEGERS - WORDS and self.rng.random() < 0.5:
                of = "uint64"
            self.types[name] = of
        elif not self._could_be(name, wanted):
            raise Misfit
        return self.types[name]

    def _assign_by_signature(self, node, wanted):
        op, aux = self.ops[node.op], self.types.get(node.aux)
        fitting = []
        for signature in op.signatures:
            kinds = operand_kinds(op, signature, len(node.args))
            if (
                meet(signature.result, wanted) is not False
                and not (aux and signature.aux and aux not in signature.aux)
                and all(map(self._could_be, node.args, kinds))
                # In memory, the bits of a NaN would show.
                and not any("float" in of for of in signature.aux or ())
            ):
                fitting.append((signature, kinds))
        if not fitting:
            raise Misfit
        signature, kinds = self.rng.choice(fitting)
        if signature.aux:
            aux = aux or self._choose(signature.aux)
            if node.aux:
                self.types[node.aux] = aux
            node.aux = aux
        for arg, kind in zip(node.args, kinds, strict=True):
            self._assign(arg, kind)
        of = self._choose(meet(signature.result, wanted))
        held, kind = (
            (of[0], signature.result[0])
            if isinstance(of, tuple)
            else (of, signature.result)
        )
        if held == "bool" and is_register(kind) and kinds != (_FLAGS,):
            raise Misfit  # its low byte need not be 0 or 1
        return of
