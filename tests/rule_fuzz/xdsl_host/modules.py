"""Writes a function of dslc's own as MLIR, spread over regions and blocks that run once."""

import re
import struct

from xdsl.dialects.arith import CMPF_COMPARISON_OPERATIONS, CMPI_COMPARISON_OPERATIONS

from tests.mlir.cases import WRAPPING

PREDICATES = {
    "arith.cmpi": CMPI_COMPARISON_OPERATIONS,
    "arith.cmpf": CMPF_COMPARISON_OPERATIONS,
}
_NANS = {
    "f16": "0x7e00",
    "bf16": "0x7fc0",
    "f32": "0x7fc00000",
    "f64": "0x7ff8" + "0" * 12,
}


def write(function, rng):
    """The function `f`. Those of its ops that can be are repeated on vectors."""
    return _Writer(function, rng).text


def _scalar(of):
    return re.sub(r"^u?int|float", lambda m: m[0].lstrip("u")[0], str(of))


def _properties(value, of):
    name = value.op.name
    if name == "arith.constant":
        return f"value = {_literal(value.auxint, of)} : {of}"
    if name == "arith.constant.float":
        (number,) = struct.unpack("<d", struct.pack("<Q", int(value.auxint) % 2**64))
        nan = _NANS[_scalar(value.type)]
        return f"value = {_literal(number if number == number else nan, of)} : {of}"
    if name == "Among":
        keys = ", ".join(map(str, value.aux))
        return f"keys = array<i64{': ' * bool(keys)}{keys}>"
    if name == "arith.cmpi":
        return f"predicate = {PREDICATES[name].index(value.aux)}"
    given, found = value.aux._asdict() if value.aux else {}, []
    if name == "Scale":
        return (
            f"by = {given['by']}, plus = {given['plus']}" + ", exact" * given["exact"]
        )
    if name in PREDICATES:
        found.append(f"predicate = {PREDICATES[name].index(given.pop('predicate'))}")
    if flags := ",".join(flag for flag in given if given[flag]):
        wraps = name.removeprefix("arith.") in WRAPPING
        key, kind = ("overflowFlags", "overflow") if wraps else ("fastmath",) * 2
        found.append(f"{key} = #arith.{kind}<{flags}>")
    return ", ".join(found)


def _literal(number, of):
    return f"dense<{number}>" if of.startswith("vector") else number


def _vector(of):
    return f"vector<2x{_scalar(of)}>"


class _Writer:
    def __init__(self, function, rng):
        self.rng, self.names, self.twins = rng, {}, {}
        self.has_twins = rng.random() < 0.25
        *values, self.end = function.values()
        self.results = ", ".join(_scalar(x.type) for x in self.end.args)
        self.blocks = [[]]
        params = ["%go: i1", "%low: index", "%high: index"]
        for value in values:
            if value.op.name == "Arg":
                self.names[value] = f"%a{value.auxint}"
                self.twins[value] = f"%wa{value.auxint}"
        arguments = sorted(self.names, key=lambda value: value.auxint)
        params += (f"{self.names[x]}: {_scalar(x.type)}" for x in arguments)
        params += (f"{self.twins[x]}: {_vector(x.type)}" for x in arguments)
        self.body([x for x in values if x not in self.names], "func.return")
        first, *others = map("\n".join, self.blocks)
        rng.shuffle(others)
        head = f"func.func @f({', '.join(params)}) -> ({self.results}) {{"
        self.text = "\n".join([head, first, *others, "}\n"])

    def line(self, text):
        self.blocks[-1].append(text)

    def body(self, values, terminator):
        rng, given = self.rng, None
        for i, value in enumerate(values):
            roll, tag = rng.random(), f"{value.id}_{len(self.blocks[-1])}"
            if roll < 0.1:
                given = self.region(values[i:], tag)
                break
            if roll < 0.2 and terminator == "func.return":
                passed = self.rename(f"%b{tag}")
                self.line(
                    f"cf.br ^b{tag}" + "".join(f"({x} : {t})" for _, x, t in passed)
                )
                params = "".join(f"({new} : {of})" for new, _, of in passed)
                self.blocks.append([f"^b{tag}{params}:"])
            self.operation(value, self.names, _scalar, "%v")
            if self.has_twins:
                self.operation(value, self.twins, _vector, "%w")
            if not value.type.parts and rng.random() < 0.15:
                self.line(
                    f'"test.op"({self.names[value]}) : ({_scalar(value.type)}) -> ()'
                )
        given = given or ", ".join(self.names[x] for x in self.end.args)
        self.line(f"{terminator} {given} : {self.results}")

    def rename(self, new):
        """Perhaps let a block's argument stand for a value. List it, its source and its type."""
        scalars = [x for x in self.names if not x.type.parts]
        if not scalars or self.rng.random() < 0.5:
            return []
        value = self.rng.choice(scalars)
        old, self.names[value] = self.names[value], new
        return [(new, old, _scalar(value.type))]

    def region(self, values, tag):
        types = [_scalar(x.type) for x in self.end.args]
        given = ", ".join(f"%r{tag}_{i}" for i in range(len(types)))
        stand_ins = [f"%s{tag}_{i}" for i in range(len(types))]
        for name, of in zip(stand_ins, types, strict=True):
            self.line(f"{name} = arith.constant 0{'.0' * ('f' in of)} : {of}")
        if self.rng.getrandbits(1):
            self.line(f"{given} = scf.if %go -> ({self.results}) {{")
            self.body(values, "scf.yield")
            self.line(
                f"}} else {{ scf.yield {', '.join(stand_ins)} : {self.results} }}"
            )
        else:
            carried = ", ".join(f"{name}i = {name}" for name in stand_ins)
            loop = f"scf.for %i{tag} = %low to %high step %high iter_args({carried})"
            self.line(f"{given} = {loop} -> ({self.results}) {{")
            self.body(values, "scf.yield")
            self.line("}")
        return given

    def operation(self, value, names, spell, prefix):
        if value.op.name in ("Select0", "Select1"):
            names[value] = f"{names[value.args[0]]}#{value.op.name[-1]}"
            return
        name = names[value] = f"{prefix}{value.id}"
        results = [*map(spell, value.type.parts or [value.type])]
        self.line(
            f'{name}:{len(results)} = "{value.op.name.removesuffix(".float")}"'
            f"({', '.join(names[x] for x in value.args)}) <{{{_properties(value, results[0])}}}>"
            f" : ({', '.join(spell(x.type) for x in value.args)}) -> ({', '.join(results)})"
        )
