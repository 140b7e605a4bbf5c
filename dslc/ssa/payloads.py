"""What an op's auxint or aux may hold, and how that is written as text."""

from __future__ import annotations

import re
from collections.abc import Mapping
from copy import copy
from typing import Any, Protocol

from dslc.ssa.text import floats
from dslc.ssa.text.lexing import split_commas
from dslc.ssa.types import BFLOAT, Type


class Names(Protocol):
    """Where a payload looks up the types and the ops that it names: a target."""

    @property
    def ops(self) -> Mapping[str, Any]: ...

    def type_named(self, name: str) -> Type: ...


class Payload:
    """A set of Python values. `parse` raises ValueError, saying what it expected."""

    description = ""
    optional = False  # it may be left out, and is then 0 (auxint) or None (aux)
    opaque = False  # it may hold any Python object
    default: Any = None  # what an aux that is left out holds

    def holds(self, value: Any) -> bool:
        raise NotImplementedError

    def format(self, value: Any) -> str:
        return str(value)

    def parse(self, text: str, names: Names) -> Any:
        try:
            if self.holds(value := self._read(text, names)):
                return value
        except (ValueError, KeyError, OverflowError):
            pass
        raise self._mismatch()

    def _read(self, text: str, names: Names) -> Any:
        """Convert `text` to a value, which `parse` then tests with `holds`."""
        return text

    def _mismatch(self) -> ValueError:
        return ValueError(f"expected {self.description}")


def optional(payload: Payload) -> Payload:
    relaxed = copy(payload)
    relaxed.optional = True
    return relaxed


class Integer(Payload):
    def __init__(self, bits: int | None, signed: bool) -> None:
        self.range = None
        self.description = "an integer"
        if bits:
            low = -(1 << bits - 1) if signed else 0
            self.range = range(low, low + (1 << bits))
            self.description += f" from {low} to {self.range[-1]}"

    def holds(self, value: Any) -> bool:
        return type(value) is int and (self.range is None or value in self.range)

    def _read(self, text: str, names: Names) -> int:
        return int(text, 0)


class _Bool(Payload):
    description = "`true` or `false`"

    def holds(self, value: Any) -> bool:
        return isinstance(value, int) and value in (0, 1)

    def format(self, value: Any) -> str:
        return "true" if value else "false"

    def _read(self, text: str, names: Names) -> bool:
        return {"true": True, "false": False}[text]


class _Float(Payload):
    """Held as a bit pattern."""

    def __init__(self, bits: int) -> None:
        self.bits = bits
        self.description = "a bfloat16" if bits == BFLOAT else f"a float{bits}"

    def holds(self, value: Any) -> bool:
        return type(value) is int and not value >> abs(self.bits)

    def format(self, value: Any) -> str:
        return floats.format_float(value, self.bits)

    def _read(self, text: str, names: Names) -> int:
        return floats.parse_float(text, self.bits)


class _Object(Payload):
    description = "a Python literal"
    opaque = True

    def holds(self, value: Any) -> bool:
        return True

    def format(self, value: Any) -> str:
        return repr(value).replace("\n", " ")

    def _read(self, text: str, names: Names) -> Any:
        from dslc.ssa.text.literals import read_literal  # few functions need `ast`

        return read_literal(text)


class _String(_Object):
    description = "a quoted string"
    opaque = False

    def holds(self, value: Any) -> bool:
        return isinstance(value, str)


class _Symbol(_String):
    """A name, which is quoted only where it must be, or None for `nil`."""

    description = "a name or a quoted string"
    optional = True
    _bare = re.compile(r"(?!nil$)[\w.~$#*@-]+").fullmatch

    def holds(self, value: Any) -> bool:
        return value is None or isinstance(value, str)

    def format(self, value: Any) -> str:
        if value is None:
            return "nil"
        return str(value) if self._bare(value) else repr(value)

    def _read(self, text: str, names: Names) -> Any:
        if text == "nil":
            return None
        return text if self._bare(text) else super()._read(text, names)


class _Type(Payload):
    description = "a type"

    def holds(self, value: Any) -> bool:
        return isinstance(value, Type)

    def parse(self, text: str, names: Names) -> Type:
        return names.type_named(text)


class _Op(Payload):
    description = "the name of an op"

    def holds(self, value: Any) -> bool:
        return hasattr(value, "signatures")  # an `Op`, whose module imports this one

    def _read(self, text: str, names: Names) -> Any:
        return names.ops[text]


class Enum(Payload):
    def __init__(self, *members: str) -> None:
        self.members = members
        self.description = f"one of {', '.join(members)}"

    def holds(self, value: Any) -> bool:
        return isinstance(value, str) and value in self.members


class Tuple(Payload):
    """Written `3,5`, and in round brackets inside another tuple or a record."""

    def __init__(self, *parts: Payload) -> None:
        self.parts = parts
        self.labels = [""] * len(parts)
        self.opaque = any(part.opaque for part in parts)
        self.description = f"{len(parts)} parts with commas between"

    def holds(self, value: Any) -> bool:
        return (
            isinstance(value, tuple)
            and len(value) == len(self.parts)
            and all(p.holds(x) for p, x in zip(self.parts, value, strict=True))
        )

    def format(self, value: Any) -> str:
        every = zip(self.labels, self.parts, value, strict=True)
        return ",".join(label + _format_part(part, item) for label, part, item in every)

    def parse(self, text: str, names: Names) -> Any:
        texts = split_commas(text)
        if len(texts) != len(self.parts):
            raise self._mismatch()
        return tuple(
            _parse_part(part, item.removeprefix(label).strip(), names)
            for label, part, item in zip(self.labels, self.parts, texts, strict=True)
        )


class Record(Tuple):
    """Written `lsb=3,width=5`; a reader may leave the names out."""

    def __init__(self, record: Any, *parts: Payload) -> None:
        super().__init__(*parts)
        self.record = record
        self.labels = [f"{field}=" for field in record._fields]
        self.description = f"`{','.join(f'{label}…' for label in self.labels)}`"

    def holds(self, value: Any) -> bool:
        named = getattr(value, "_fields", None) == self.record._fields
        return named and super().holds(value)

    def parse(self, text: str, names: Names) -> Any:
        return self.record._make(super().parse(text, names))


class Attributes(Record):
    """Written `nsw=true,perm=[1,0]`, without those that have their defaults."""

    def __init__(self, record: Any, *parts: Payload, defaults: dict[str, Any]) -> None:
        super().__init__(record, *parts)
        self.defaults = defaults
        if len(defaults) == len(parts):
            self.default = record(**defaults)

    def format(self, value: Any) -> str:
        every = zip(
            value._fields, value, split_commas(super().format(value)), strict=True
        )
        usual = self.defaults
        return ",".join(
            text
            for name, x, text in every
            if name not in usual or repr(x) != repr(usual[name])
        )

    def parse(self, text: str, names: Names) -> Any:
        parts, given = dict(zip(self.record._fields, self.parts, strict=True)), {}
        for item in split_commas(text) if text.strip() else ():
            name, _, value = map(str.strip, item.partition("="))
            if name not in parts or name in given:
                raise self._mismatch()
            given[name] = _parse_part(parts[name], value, names)
        if len(self.defaults | given) < len(parts):
            raise self._mismatch()
        return self.record(**self.defaults | given)


class List(Payload):
    """Written `[3,5]`, and held as a tuple."""

    def __init__(self, element: Payload) -> None:
        self.element = element
        self.opaque = element.opaque
        self.description = f"a list in `[…]`, each item {element.description}"

    def holds(self, value: Any) -> bool:
        return type(value) is tuple and all(map(self.element.holds, value))

    def format(self, value: Any) -> str:
        return f"[{','.join(_format_part(self.element, item) for item in value)}]"

    def parse(self, text: str, names: Names) -> Any:
        if text[:1] + text[-1:] != "[]":
            raise self._mismatch()
        items = split_commas(text[1:-1]) if text[1:-1].strip() else ()
        return tuple(_parse_part(self.element, item.strip(), names) for item in items)


def _format_part(part: Payload, value: Any) -> str:
    text = part.format(value)
    return f"({text})" if isinstance(part, Tuple | _Type) and "," in text else text


def _parse_part(part: Payload, text: str, names: Names) -> Any:
    nested = isinstance(part, Tuple | _Type) and text[:1] + text[-1:] == "()"
    return part.parse(text[1:-1] if nested else text, names)


INT8, INT16, INT32, INT64, INT128 = (Integer(8 << i, True) for i in range(5))
UINT8, UINT16, UINT32, UINT64, UINT128 = (Integer(8 << i, False) for i in range(5))
BIGINT = Integer(None, True)
BOOL = _Bool()
BFLOAT16, FLOAT16, FLOAT32, FLOAT64 = map(_Float, (BFLOAT, 16, 32, 64))
STRING = _String()
SYM = _Symbol()
TYPE = _Type()
OP = _Op()
OBJECT = _Object()
