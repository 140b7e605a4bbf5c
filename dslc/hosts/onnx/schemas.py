"""ONNX's operators, and how each older version relates to the newest, which is declared."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

import onnx
import onnx_ir as ir

from dslc.ssa.ops import STRUCTURAL

# The tables below cover the changes up to this opset. A later version is left alone.
NEWEST_OPSET = 29
DEFAULT_DOMAIN = "ai.onnx"  # which a model writes as ""
_RUNTIME_DOMAIN = "com.microsoft"

# Before this opset an op meant something else, often by broadcasting in another way.
_SAME_SINCE = {
    name: opset
    for opset, names in {
        2: "GlobalLpPool LpPool Pad Split",
        4: "Concat",
        5: "Reshape",
        6: "Cast Clip Selu Tile",
        7: "Add And Div Equal Greater Less Mul Or Pow PRelu Sub Xor Gemm"
        " BatchNormalization Dropout GRU LSTM RNN",
        8: "Max Mean Min Sum",
        9: "Scan Upsample",
        11: "Resize",
        13: "Hardmax LogSoftmax Softmax",
        14: "BatchNormalization_2 BatchNormalization_3",
        16: "RoiAlign",
        20: "DFT GridSample",
        21: "GroupNormalization",
        29: "HammingWindow",
    }.items()
    for name in names.split()
}
# The attributes that became the inputs after the first.
_MOVED = {
    "Clip": ("min", "max"),
    "Dropout": ("ratio",),
    "Pad": ("pads", "value"),
    "Slice": ("starts", "ends", "axes"),
    "Split": ("split",),
    "Squeeze": ("axes",),
    "TopK": ("k",),
    "Unsqueeze": ("axes",),
}
# The opset that first allows this value of an attribute.
_LATER_CHOICES = {
    ("Pad", "mode", "wrap"): 19,
    ("Resize", "coordinate_transformation_mode", "half_pixel_symmetric"): 19,
    **{
        (op, "reduction", choice): 18
        for op in ("ScatterElements", "ScatterND")
        for choice in ("min", "max")
    },
}
_NEGATIVE_AXES_SINCE = 11
_TAKEN = frozenset(op.name for op in STRUCTURAL)


class Version(NamedTuple):
    """An operator as one opset has it."""

    schema: Any
    opset: int
    kinds: Mapping[str, ir.AttributeType]  # of its attributes
    moved: tuple[str, ...]  # attributes that stand for the operands after the first
    needed: frozenset[int]  # the positions of the inputs that cannot be absent
    # For each, the dtypes that it lacks as yet.
    later_inputs: tuple[frozenset[int], ...]
    later_outputs: frozenset[int]

    def allows(self, name: str, value: Any) -> bool:
        """Whether this version has an attribute's value, which the newest has."""
        if name == "to":
            return value not in self.later_outputs
        if name in ("axis", "axes") and not self.schema.domain:
            axes = value if type(value) is tuple else (value,)
            return self.opset >= _NEGATIVE_AXES_SINCE or min(axes, default=0) >= 0
        return self.opset >= _LATER_CHOICES.get((self.schema.name, name, value), 0)


@cache
def operator(name: str) -> tuple[str, str, int | None]:
    """The domain, the op type and any number of outputs that a declared name says."""
    domain, _, op_type = name.rpartition(".")
    domain = "" if domain == DEFAULT_DOMAIN else domain
    if counted := re.fullmatch(r"(.+)_(\d+)", op_type):
        return domain, counted[1], int(counted[2])
    return domain, op_type, None


def qualified(domain: str, op_type: str) -> str:
    """The declared name. `If` alone is taken, by dslc's own branch."""
    domain = domain or DEFAULT_DOMAIN * (op_type in _TAKEN)
    return f"{domain}.{op_type}" if domain else op_type


def is_standard(domain: str) -> bool:
    return not domain or domain.startswith(DEFAULT_DOMAIN)


@cache
def histories(domain: str) -> Mapping[str, list[Any]]:
    """The schemas of each op of a domain, oldest first."""
    every: Iterable[Any] = ()
    if domain.startswith(_RUNTIME_DOMAIN):
        from onnxruntime.capi import onnxruntime_pybind11_state as runtime

        every = runtime.get_all_operator_schema()
    elif is_standard(domain):
        every = onnx.defs.get_all_schemas_with_history()
    found = defaultdict(list)
    for each in sorted(every, key=lambda each: each.since_version):
        if each.domain == domain:
            found[each.name].append(each)
    return dict(found)


def _in_force(domain: str, op_type: str, opset: int) -> Any:
    if not is_standard(domain):
        history = reversed(histories(domain).get(op_type, ()))
        return next((each for each in history if each.since_version <= opset), None)
    is_there = onnx.defs.has(op_type, opset, domain)  # quicker than listing them all
    return onnx.defs.get_schema(op_type, opset, domain) if is_there else None


def schema(domain: str, op_type: str, opset: int) -> Any:
    """The schema of an op in an opset, or None."""
    found = _in_force(domain, op_type, opset)
    return None if found is None or found.deprecated else found


@cache
def declared(domain: str, op_type: str) -> Any:
    """The schema that an op table declares, or None."""
    found = _in_force(domain, op_type, NEWEST_OPSET)
    while found is not None and found.deprecated:
        found = _in_force(domain, op_type, found.since_version - 1)
    return found


@cache
def version(name: str, opset: int) -> Version | None:
    """None if the opset lacks the declared op, or gives it another meaning."""
    domain, op_type, _ = operator(name)
    found, newest = schema(domain, op_type, opset), declared(domain, op_type)
    if (
        found is None
        or newest is None
        or found.since_version > NEWEST_OPSET
        or opset < _SAME_SINCE.get(name, _SAME_SINCE.get(qualified(domain, op_type), 0))
        or (not domain and opset > onnx.defs.onnx_opset_version())
    ):
        return None
    kinds = {k: ir.AttributeType(int(a.type)) for k, a in found.attributes.items()}
    moved = _MOVED.get(op_type, ("axes",) if op_type.startswith("Reduce") else ())
    needed = (i for i, each in enumerate(found.inputs) if not is_optional(each))
    later = [frozenset[int]()]
    if found.since_version != newest.since_version:
        formals = (*found.inputs, found.outputs[0])
        newer = (*newest.inputs[: len(found.inputs)], newest.outputs[0])
        later = [_dtypes(b) - _dtypes(a) for a, b in zip(formals, newer, strict=False)]
    return Version(
        found,
        opset,
        kinds,
        moved if not domain and kinds.keys() & moved else (),
        frozenset(needed),
        tuple(later[:-1]),
        later[-1],
    )


def is_optional(formal: Any) -> bool:
    return bool(formal.option.name == "Optional")


def is_variadic(formal: Any) -> bool:
    return bool(formal.option.name == "Variadic")


def _dtypes(formal: Any) -> frozenset[int]:
    names = (re.fullmatch(r"tensor\((\w+)\)", each) for each in formal.types)
    return frozenset(onnx.TensorProto.DataType.Value(m[1].upper()) for m in names if m)


def default_of(attribute: Any) -> ir.Attr | None:
    """ONNX's schemas and onnxruntime's both hold it as a serialised attribute."""
    proto = onnx.AttributeProto.FromString(attribute._default_value)
    return ir.serde.deserialize_attribute(proto) if proto.type else None
