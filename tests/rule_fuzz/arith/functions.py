"""Writes a function that has a rule's pattern, and inputs for it."""

import re

from dslc.ssa.poison import POISON
from tests.rule_fuzz.arith.laws import attributes, op_of, operand_sorts
from tests.rule_fuzz.arith.rules import FLAGS, draw_types
from tests.rule_fuzz.judge import RULE, Trial
from tests.rule_fuzz.terms import REST, is_node

_INPUTS = 10
_PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
_FLOAT_CONSTANTS = ["0.0", "-0.0", "1.0", "-1.5", "0.25", "NaN"]
_EXPONENT_BITS = {"float16": 5, "bfloat16": 8, "float32": 8, "float64": 11}
_UNSIGNED = {f"int{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)}


def draw_trial(draft, rng):
    """Now and then the types are not those that the rule fixes, to try its guards."""
    fixed = draft.fixed if rng.random() < 0.9 else {}
    types = draw_types(rng, _bits(fixed["T"]) if "T" in fixed else None) | fixed
    types["H"] = f"int{_bits(types['F'])}"
    if "T" not in fixed and (roll := rng.random()) < 0.2:
        types["T"] = "index" if roll < 0.1 else _UNSIGNED.get(types["T"], types["T"])
    function = _Function(types, rng)
    text = function.finish(function.value(draft.rule.pattern, draft.sort), draft.sort)
    inputs = [[_argument(of, rng) for of in function.params] for _ in range(_INPUTS)]
    passes = RULE, *rng.sample(["cse", "deadcode"], rng.choice([0, 0, 1, 2]))
    return Trial(text, passes, tuple((given, b"") for given in inputs))


def _bits(of):
    return int(re.sub(r"\D", "", of) or 64)


def _wrapped(number, of):
    half = 1 << _bits(of) - 1
    return number if of == "bigint" else (number + half) % (2 * half) - half


def _integer(of, rng):
    bits = 80 if of == "bigint" else _bits(of)
    half, power = 1 << bits - 1, 1 << rng.randrange(bits)
    usual = [0, 0, 1, 1, -1, 2, 3, -2, half, half - 1, power, power, bits - 1, bits]
    anything = rng.getrandbits(bits) - half
    return _wrapped(rng.choice([*usual, anything, anything, anything]), of)


def _argument(of, rng):
    if rng.random() < 0.12:
        return POISON
    if of not in _EXPONENT_BITS:
        return _integer(of, rng)
    bits, exponent = _bits(of), _EXPONENT_BITS[of]
    infinity = (1 << exponent) - 1 << bits - 1 - exponent
    one = infinity >> 1 & infinity
    size = rng.choice([0, 0, 1, one, infinity, infinity + 1, rng.getrandbits(bits - 1)])
    return rng.getrandbits(1) << bits - 1 | size


class _Function:
    def __init__(self, types, rng):
        self.types, self.rng = types, rng
        self.params, self.lines = [], []
        self.values = {}  # by the rule's name
        self.payloads = {}  # likewise
        self.scalars = {}  # the type of each value that could be returned

    def add(self, op, of, *rest):
        name = f"v{len(self.lines) + 1}"
        self.lines.append(" ".join([name, "=", op, f"<{of}>", *filter(None, rest)]))
        if "," not in of and of != "Span":
            self.scalars[name] = of
        return name

    def value(self, term, sort):
        of = ",".join(self.types[part] for part in sort)
        name = term.name if is_node(term) else term
        if name not in self.values:
            make = self.node if is_node(term) else self.parameter
            self.values[name] = make(term, sort, of)
        return self.values[name]

    def parameter(self, name, sort, of):
        self.params.append(of)
        return self.add("Arg", of, f"[{len(self.params) - 1}]")

    def node(self, node, sort, of):
        args, rng = [], self.rng
        for arg, wanted in zip(node.args, operand_sorts(node, sort), strict=False):
            if not is_node(arg) and (arg == REST or arg.endswith("...")):
                most = 1 if node.op == "Offset" else rng.choice([2, 7])
                more = range(rng.randint(0, most))
                args += (self.value(f"{node.name}.{i}", wanted) for i in more)
            else:
                args.append(self.value(arg, wanted))
        if len(args) == 2 and args[0] != args[1] and rng.random() < 0.1:
            args.reverse()
        auxint = node.auxint and f"[{self.auxint(node.auxint, of)}]"
        aux = ",".join(f"{name}={x}" for name, x in self.attributes(node).items())
        if op_of(node) in ("Among", "cmpi"):  # a lone aux has no name in a function
            aux = aux.partition("=")[2]
        op = node.op.removesuffix("!")
        return self.add(op, of, auxint, aux and f"{{{aux}}}", *args)

    def auxint(self, written, of):
        if of in _EXPONENT_BITS:
            return self.payloads.setdefault(written, self.rng.choice(_FLOAT_CONSTANTS))
        if written.isidentifier():
            return self.payloads.setdefault(written, _integer(of, self.rng))
        return _wrapped(int(written), of)

    def attributes(self, node):
        """Those that the pattern leaves out are drawn too."""
        rng, flags = self.rng, FLAGS.get(op_of(node), ())
        found = {flag: rng.choice(["false", "false", "true"]) for flag in flags}
        for name, written in attributes(node).items():
            if name == "keys":
                length = rng.choice([0, 0, 1, 2, 2, 3, 7])
                drawn = (
                    f"[{','.join(str(_integer('int8', rng)) for _ in range(length))}]"
                )
            elif name == "predicate":
                drawn = rng.choice(_PREDICATES)
            else:
                drawn = found.get(name) or _integer("int8", rng)
            is_variable = name == "keys" or written in tuple("fgjkr")
            found[name] = drawn if is_variable else written
        return found

    def finish(self, root, sort):
        """Return the text. Another value may be returned too, and so has a second user."""
        results = [root]
        if len(sort) > 1:
            used = self.rng.choice([[0], [1], [0, 1], [1, 0, 0]])
            results = [self.add(f"Select{i}", self.types[sort[i]], root) for i in used]
        results += self.rng.sample([*self.scalars], self.rng.getrandbits(1))
        types = [self.scalars[name] for name in results]
        whole = self.add("MakeResult", ",".join(types), *results)
        head = f"f func({', '.join(self.params)}) ({', '.join(types)})"
        return "\n  ".join([head, "b1:", *self.lines, f"Ret {whole}"]) + "\n"
