"""A world is a loaded target, with the ops that rules and functions are drawn from."""

import re
from collections import defaultdict

from tests.rule_fuzz import declarations, product

# The bundled target, and whether the world adds declarations to it.
KINDS = [
    ("generic", True),
    ("generic", False),
    ("ARM64", False),
    (None, True),
    ("generic", True),
    ("ARM64", True),
]
WIDTHS = (8, 16, 32, 64)
# Ops that agree with a generic one on its bits, or nearly so.
_LOWERINGS = {
    r"Const\d+": "MOVDconst",
    r"Add(\d+|Ptr)": "ADD",
    r"Sub\d+": "SUB",
    r"Mul\d+": "MUL",
    r"And(\d+|B)": "AND",
    r"Or(\d+|B)": "OR",
    r"Xor\d+": "XOR",
    r"Neg\d+": "NEG",
    r"Com\d+": "MVN",
    r"Div64u": "UDIV",
    r"Div32u": "UDIVW",
    r"Lsh\d+x64": "SLL",
    r"ZeroExt8to\d+": "MOVBUreg",
    r"ZeroExt16to\d+": "MOVHUreg",
    r"ZeroExt32to64": "MOVWUreg",
    r"SignExt8to\d+": "MOVBreg",
    r"SignExt32to64": "MOVWreg",
    r"Trunc\d+to\d+": "MOVDreg",
    r"OffPtr": "ADDconst",
    r"NilCheck": "LoweredNilCheck",
    r"Load": "MOVDload",
    r"Store": "MOVDstore",
    r"AtomicLoad64": "LDAR",
    r"AtomicStore64": "STLR",
    r"AtomicExchange64": "LoweredAtomicExchange64",
}
# The interpreter gives one fixed answer where these may give any: `undefined`, or the
# bits of a NaN. Wide products and quotients only keep the solver busy.
_AVOIDED = re.compile(
    r"Cvt|Copysign|FMA|Sqrt|Hmul|Mul\d+u|Div(96|128)|Mod(32|64)|Div(32|64)$"
    r"|Atomic.*(Variant|Acq|Rel|Ptr|value|Swap)"  # these only repeat other atomics
)
_MACHINE = re.compile(
    r"(ADD|SUB|AND|OR|XOR|BIC)(const|shiftLL|shiftRA)?|NEG|MVN|S[LR][LA](const)?|UDIVW?"
    r"|MOV[BHWD]U?(reg|load|store|const)|CM[PN]W?(const)?|TST|CSEL0?|InvertFlags|[SU]BFX"
    r"|(Not)?Equal|LessThanU?|LDAR[BW]?|STLR[BW]?|LoweredNilCheck|LoweredAtomicAdd64"
    r"|EQ|NE|LT|ULT|N?ZW?|TBN?Z"
)
_UNDRAWN = {
    "Arg",
    "InitMem",
    "MakeResult",
    "MakeTuple",
    "Ret",
    "Plain",
    "Exit",
    "First",
}
# Ops whose place or number matters are drawn more often.
_DELICATE = re.compile(
    r"(?i)load|store|atomic(load|add)|div|nilcheck|select|ldar|NonZero"
)


class World:
    def __init__(self, kind, rng, folder):
        self.base, declares = kind
        self.folder = folder
        self.width = rng.choice([8, 32, 64, 64])  # that of the declared ops
        self.declared = declarations.draw(self.width, rng) if declares else []
        self.fixed = list(declarations.PRELUDE) if declares else []
        if not self.base:
            self.fixed += [x for op in declarations.plain_ops() for x in op.lines]
        self.name = self._write_what_checks()
        self.target = product.load(folder, self.name)
        self.ops = product.ops_of(self.target, self.base)
        self.is_machine = self.base == "ARM64"
        self.properties = [each for each in self.declared if each.shapes]
        self.variants = defaultdict(list)
        for each in self.declared:
            self.variants[each.model].append(each.name)
        self.own = [each.name for each in self.declared if each.model]
        self.effects = [name for name in self.own if self.ops[name].effect]
        self.drawn = self._drawn()

    def _write_what_checks(self):
        """Leave out the declarations that dslc refuses, as their author would."""
        while True:
            name = product.write_project(self.folder, self.base, self.lines())
            refused = product.refused_lines(self.folder) if self.declared else ()
            if not refused:
                return name
            if not (names := self.declared_at(refused)):
                raise RuntimeError(f"{self.lines()[min(refused) - 1]} is refused")
            self.declared = [each for each in self.declared if each.name not in names]

    def lines(self, used_by=None):
        """The text of the declarations, or of those that a text uses."""
        chosen = (d for d in self.declared if used_by is None or d.name in used_by)
        return [*self.fixed, *(line for each in chosen for line in each.lines)]

    def declared_at(self, numbers):
        """The names of the declarations that have these lines."""
        owners = [None] * len(self.fixed)
        owners += [each.name for each in self.declared for _ in each.lines]
        return {owners[number - 1] for number in numbers} - {None}

    def lowering(self, op):
        if self.is_machine:
            for pattern, lowered in _LOWERINGS.items():
                if re.fullmatch(pattern, op):
                    return lowered
        return None

    def _drawn(self):
        """The ops to draw from, each as often as it should come."""
        drawn = []
        for name, op in self.ops.items():
            if name in self.own:
                weight = 6
            elif self.is_machine and _MACHINE.fullmatch(name):
                weight = 4
            elif name in _UNDRAWN or _AVOIDED.match(name) or not self._is_generic(name):
                weight = 0
            elif name == "Phi":
                weight = 30 if self.base else 8
            else:
                weight = (
                    8
                    if name in ("Load", "Store")
                    else 1 + 2 * bool(_DELICATE.search(name))
                )
            drawn += [op] * weight
        return drawn

    def _is_generic(self, name):
        return not self.is_machine or name in product.bundled_ops("generic")
