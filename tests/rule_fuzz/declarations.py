"""Random declarations: variants of well-known ops, and properties with their facts.

A variant computes what its model does, with a twist or two from `TWISTS`. Laws are
written over the models, so every law is also tried on each variant.
"""

import re
from dataclasses import dataclass, field
from zlib import crc32

from tests.rule_fuzz import externs

# Head, result and meaning. `$` is a width.
MODELS = {
    "Const$": ("[c:int$]", "int$", "c"),
    "Add$": ("x:int$ y:int$", "int$", "x + y"),
    "Sub$": ("x:int$ y:int$", "int$", "x - y"),
    "Mul$": ("x:int$ y:int$", "int$", "x * y"),
    "And$": ("x:int$ y:int$", "int$", "x & y"),
    "Or$": ("x:int$ y:int$", "int$", "x | y"),
    "Xor$": ("x:int$ y:int$", "int$", "x ^ y"),
    "Neg$": ("x:int$", "int$", "-x"),
    "Com$": ("x:int$", "int$", "^x"),
    "Div$u": ("x:uint$ y:uint$", "uint$", "x / y"),
    "Lsh$x64": ("x:int$ y:uint64", "int$", "x << y"),
    "Max64": ("x:int64 y:int64", "int64", "max(x, y)"),
    "Eq$": ("x:int$ y:int$", "bool", "x == y"),
    "Less$": ("x:int$ y:int$", "bool", "x < y"),
    "Less$U": ("x:uint$ y:uint$", "bool", "x < y"),
    "Not": ("x:bool", "bool", "!x"),
    "ConstBool": ("[c:bool]", "bool", "c"),
    "CondSelect": ("x:int$ y:int$ c:bool", "int$", "if c then x else y"),
    "Load": ("p:ptr m:mem", "int$", "load(int$, m, p)"),
    "Store": ("{T} p:ptr x:T m:mem", "mem", "store(m, p, x)"),
    "AtomicLoad$": ("p:ptr m:mem", "(uint$, mem)", "(load(uint$, m, p), m)"),
    "If": ("x:bool", "-> 2", "x"),
}
# Models that no target has: laws reach them only through their variants.
IDEALS = {
    "Same$": ("x:int$", "int$", "x"),
    "Zero$": ("", "int$", "0"),
    "First$": ("x:int$ y:int$", "int$", "x"),
    "Either$": ("x:int$ y:int$", "int$", "if salted(undefined)&1 == 0 then x else y"),
    "Object$": ("{o:Object}", "int$", "int$(number(o))"),
    "IfZero$": ("x:int$", "-> 2", "x == 0"),
}
PRELUDE = [
    "type Object",
    "option level int64 in 0, 1, 2 = 1",
    *(
        f'extern func {name}(x int64) (r int64)  ensures r == x  = "{externs.__name__}:{name}"'
        for name in ("noted", "salted", "same")
    ),
    f'extern func number(o Object) (r int64)  ensures true  = "{externs.__name__}:number"',
]
_ZEROS = [
    "(Const$ [c]) = ^uint64(uint$(c))",
    "(And$ x y) = SELF(x) | SELF(y)",
    "(Or$ x y) = SELF(x) & SELF(y)",
    "(Xor$ x y) = SELF(x) & SELF(y)",
    "(Add$ x y) = SELF(x) & SELF(y) & 1",
    "(And$ _ (Const$ [c])) = ^uint64(uint$(c))",
    "(Lsh$x64 _ (Const64 [c])) && 0 <= c && c < 8 = uint64(1)<<uint64(c) - 1",
    "(Phi x y) && v.Type.IsInteger() = SELF(x) & SELF(y)",
    "(Phi x y ___) && v.Type.IsInteger() = SELF(x) & SELF(y)",
    "(Phi x ___) && v.Type.IsInteger() = SELF(x)",
    "(CondSelect x y _) = SELF(x) & SELF(y)",
    "(And$ _ _) = SELF(v.Args[0])",
]
_EQUALS = [
    "(Neg$ (Neg$ x)) = SELF(x)",
    "(Add$ x (Const$ [0])) = x",
    "(And$ x x) = SELF(x)",
    "(CondSelect x y _) && x == y = y",
    "(Phi x y) && v.Type.IsInteger() && SELF(x) == SELF(y) = SELF(x)",
    "(Phi x:(Const$ [c]) (Const$ [c])) = x",
    "(Phi x:(Neg$ y) (Neg$ y)) = x",
]
# What each kind of property promises, and the facts that it may have.
PROPERTIES = {
    "zeros": ("(r uint64)  depth {depth}  ensures contents(x)&r == 0  = 0", _ZEROS),
    "equal": (
        "(r Value)  depth {depth}  ensures contents(r) == contents(x)  = x",
        _EQUALS,
    ),
}
_SLIPS = [
    *[("+", "-"), ("-", "+"), ("&", "|"), ("|", "^"), ("^", "|"), ("*", "+")],
    *[("<", "<="), ("<=", "<"), (">", ">="), (">=", ">"), ("==", "!="), ("!=", "==")],
    *[("&&", "||"), ("0", "1"), ("1", "0"), ("1", "2"), ("c", "d"), ("d", "c")],
    *[("x", "y"), ("true", "false"), ("false", "true"), ("8", "16"), ("32", "64")],
]


def slip(text, rng):
    """Change one token of an expression, if any can be."""
    tokens = re.findall(r"\w+|<<|>>|&&|\|\||&\^|[<>=!]=|.", text)
    choices = [
        (i, new) for i, t in enumerate(tokens) for old, new in _SLIPS if t == old
    ]
    if choices:
        at, tokens[at] = rng.choice(choices)
    return "".join(tokens)


def unique_name(stem, text):
    """Equal names then mean equal declarations, in any run."""
    return f"{stem}v{crc32(text.encode()):08x}"


@dataclass
class Declaration:
    name: str
    lines: list
    model: str = ""  # the op that it may stand in for
    shapes: list = field(default_factory=list)  # the patterns of a property's facts


@dataclass
class Draft:
    """An op that is being declared."""

    head: str
    result: str
    meaning: str
    clauses: list = field(default_factory=list)
    helpers: list = field(default_factory=list)

    @property
    def is_integer(self):
        return "int$" in self.result and "mem" not in self.result

    def edge_case(self, rng):
        """A test that holds for some inputs."""
        operands = re.findall(r"\b([xyp]):(?:u?int|ptr)", self.head)
        if not operands:
            return rng.choice(["true", "config.level == 1"])
        tests = ["{} == 0", "{} == 0", "{} == 1", "{}&1 == 1", "{} > 4"]
        return rng.choice(tests).format(rng.choice(operands))

    def lines(self, name):
        keyword = "block" if "->" in self.result else "op"
        clauses = sorted(
            set(self.clauses), key=lambda c: (not c.startswith("where"), c)
        )
        if "{T}" in self.head:
            clauses.insert(0, "where T: int8 | int16 | int32 | int64")
        parts = [f"{keyword} ({name} {self.head}) {self.result}", *clauses]
        lines = [*self.helpers, "  ".join([*parts, f"= {self.meaning}"])]
        return [line.replace("SELF", name) for line in lines]


def effect(op, rng):
    if "->" in op.result:
        return
    op.clauses.append("effect")
    if op.is_integer:
        op.meaning = f"{op.result}(noted(int64({op.meaning})))"
    else:
        seen = "p" if "p:" in op.head else op.meaning
        op.meaning = f"if noted(int64({seen})) == 0 then {op.meaning} else {op.meaning}"


def panics(op, rng):
    op.meaning = f"if {op.edge_case(rng)} then panic else {op.meaning}"
    if "->" not in op.result:
        op.clauses += ["faults"] * (rng.random() < 0.4)


def panics_in_helper(op, rng):
    if op.is_integer:
        op.helpers.append(
            f"func checkSELF(x {op.result}) {op.result}  requires x != 1  = x"
        )
        op.meaning = f"checkSELF({op.meaning})"


def requires(op, rng):
    if re.search(r"[xp]:(u?int|ptr)", op.head):
        op.clauses.append(f"requires !({op.edge_case(rng)})")


def commutative(op, rng):
    if re.match(r"x:(\S+) y:\1", op.head):
        op.clauses.append("commutative")


def variadic(op, rng):
    if re.search(r"[xy]:u?int\$$", op.head) and "->" not in op.result:
        op.head += " rest:int$..."
        if rng.random() < 0.5:
            commutative(op, rng)


def undefined(op, rng):
    if op.is_integer:
        junk = f"{op.result}(salted(undefined))"
        op.meaning = f"if {op.edge_case(rng)} then {junk} else {op.meaning}"


def payload(op, rng):
    """A pattern that leaves the payload out matches any."""
    if op.is_integer and op.head[:1] not in ("[", "{"):
        op.head = f"[k:int8?] {op.head}"
        op.meaning = f"({op.meaning}) + {op.result}(k)"


def through_extern(op, rng):
    if op.is_integer:
        op.meaning = f"{op.result}(same(int64({op.meaning})))"


def through_contract(op, rng):
    if op.is_integer:
        body = rng.choice(["x", "x", "x | 1", "if x == 3 then 0 else x"])
        head = f"func keepSELF(x {op.result}) (r {op.result})"
        op.helpers.append(f"{head}  ensures r == x  = {body}")
        op.meaning = f"keepSELF({op.meaning})"


def type_variable(op, rng):
    if re.fullmatch(r"x:int\$( y:int\$)?", op.head) and not op.helpers:
        choices = rng.choice(["int8 | int$", "int$ | uint$", "uint8 | int16 | int$"])
        op.clauses.append(f"where T: {choices}")
        op.head, op.result, op.meaning = (
            re.sub(r"\bint\$", "T", text) for text in (op.head, op.result, op.meaning)
        )


def faults(op, rng):
    if "->" not in op.result:
        op.clauses.append("faults")


# Some stand twice, to be chosen more often. A type variable comes last.
TWISTS = [
    *[
        commutative,
        commutative,
        variadic,
        variadic,
        payload,
        requires,
        requires,
        faults,
    ],
    *[through_extern, through_contract, undefined, panics_in_helper, panics, panics],
    *[effect, effect, effect, type_variable],
]


def _draft(model):
    op = Draft(*{**MODELS, **IDEALS}[model])
    op.clauses += ["faults"] * ("m:mem" in op.head)
    op.clauses += ["effect"] * (model == "AtomicLoad$")
    return op


def variant(model, width, rng, twists=None):
    op = _draft(model)
    if twists is None:
        twists = sorted(
            rng.sample(TWISTS, rng.choice([0, 1, 1, 1, 2])), key=TWISTS.index
        )
    for twist in dict.fromkeys(twists):
        twist(op, rng)
    if model == "AtomicLoad$" and effect not in twists:
        effect(op, rng)
    stem = model.replace("$", str(width))
    name = unique_name(stem, f"{width} {op.lines('')}")
    return Declaration(name, [x.replace("$", str(width)) for x in op.lines(name)], stem)


def plain_ops():
    """The models under their own names, for a target that extends none."""
    found = {}
    for model in MODELS:
        for width in ("64", "32", "16", "8"):
            op, name = _draft(model), model.replace("$", width)
            if model == "Div$u":
                op.clauses.append("requires y != 0")
            if model in ("Add$", "Mul$", "And$", "Or$", "Xor$", "Eq$"):
                op.clauses.append("commutative")
            lines = [line.replace("$", width) for line in op.lines(name)]
            found.setdefault(name, Declaration(name, lines))
    del found["If"]
    return list(found.values())


def random_property(stem, width, rng):
    """A property with three of its facts. Now and then one is false."""
    promise, facts = PROPERTIES[stem]
    facts = [fact.replace("$", str(width)) for fact in rng.sample(facts, 3)]
    if rng.random() < 0.3:
        at = rng.randrange(len(facts))
        pattern, value = facts[at].split(" = ")
        facts[at] = f"{pattern} = {slip(value, rng)}"
    lines = [f"property SELF(x Value) {promise.format(depth=rng.randint(1, 3))}"]
    lines += [f"fact SELF {fact}" for fact in facts]
    name = unique_name(stem, str(lines))
    shapes = [re.split(" && | = ", fact)[0] for fact in facts]
    return Declaration(name, [x.replace("SELF", name) for x in lines], shapes=shapes)


def draw(width, rng):
    """The declarations of one target."""
    models = [*MODELS, *IDEALS, *IDEALS]
    drawn = [variant(model, width, rng) for model in [*models, *rng.sample(models, 12)]]
    drawn.append(variant("Same$", width, rng, [effect]))
    drawn += [random_property(stem, width, rng) for stem in [*PROPERTIES] * 2]
    return list({each.name: each for each in drawn}.values())
