"""How rules read another program's IR, and what they ask to have built."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from dslc.errors import DslcError
from dslc.ssa import ops, types
from dslc.ssa.kinds import Kind
from dslc.ssa.ops import Op, Signature
from dslc.ssa.payloads import Payload
from dslc.ssa.types import Type

if TYPE_CHECKING:
    from dslc.hosts.editor import Editor
    from dslc.hosts.evaluation.evaluator import Evaluator
    from dslc.ssa.ir import Function

UNTYPED = types.opaque("untyped")  # the type of every value of a host that has none
NO_OP = SimpleNamespace(name="")  # stands for the op of a value that has none


# Of a file: its bytes, or a function that writes them.
Contents = bytes | Callable[[BinaryIO], None]


class Unknown(Exception):
    """An extern raises this if the IR does not say. The test that asked is then false."""


class Form(NamedTuple):
    """An op, with the names that its declaration gives to its parts."""

    op: Op
    operands: tuple[str, ...] = ()
    auxint: str = ""
    aux: str = ""  # empty if there is none, or if `fields` stand for it
    fields: tuple[str, ...] = ()  # named attributes
    record: Any = None  # the class that holds them
    defaults: Mapping[str, Any] = {}
    reads_options: bool = False  # its `requires` does, so the host cannot test it
    is_unrestricted: bool = True  # it has no `requires`

    def payloads(self) -> dict[str, Payload]:
        """What each attribute may hold, by its name."""
        op, found = self.op, dict[str, Payload]()
        if self.fields:
            found.update(zip(self.fields, getattr(op.aux, "parts", ()), strict=True))
        for name, payload in (self.auxint, op.auxint), (self.aux, op.aux):
            if name and payload:
                found[name] = payload
        return found

    def pack(self, attributes: Mapping[str, Any]) -> tuple[Any, Any] | None:
        """Return the auxint and the aux, or None if the declaration does not allow them."""
        op, left = self.op, {**self.defaults, **attributes}
        try:
            auxint = left.pop(self.auxint) if self.auxint else 0
            aux = left.pop(self.aux) if self.aux else None
            if self.fields:
                aux = self.record(*[left.pop(name) for name in self.fields])
        except KeyError:
            return None
        if left or (op.auxint and not op.auxint.holds(auxint)):
            return None
        if op.aux and not (op.aux.holds(aux) or (aux is None and op.aux.optional)):
            return None
        return auxint, aux

    def unpack(self, auxint: Any, aux: Any) -> dict[str, Any]:
        """Return every attribute by its name."""
        attributes = dict(zip(self.fields, aux, strict=True)) if self.fields else {}
        if self.aux:
            attributes[self.aux] = aux
        if self.auxint:
            attributes[self.auxint] = auxint
        return attributes


_STRUCTURAL = (
    Form(ops.Select0, ("tuple",)),
    Form(ops.Select1, ("tuple",)),
    Form(ops.SelectN, ("tuple",), auxint="index"),
    Form(ops.MakeTuple, ("parts",)),
)


class New:
    """A value that a rule asks for. Each operand is a value of the host, or another `New`."""

    __slots__ = ("args", "aux", "auxint", "op", "type", "value")

    def __init__(
        self,
        op: Op,
        type: Type | None,
        args: tuple[Any, ...] = (),
        auxint: Any = 0,
        aux: Any = None,
    ) -> None:
        self.op = op
        self.type = type  # None at the root of a result, which keeps the type there
        self.args = args
        self.auxint = auxint
        self.aux = aux
        self.value: Any = None  # once it is built


class Host:
    """Reads an IR. A binding gives `name`, `operands` and `edit`, and what else applies.

    No method of this class may change the IR.
    """

    suffixes: tuple[str, ...] = ()  # of the files that `read` takes
    is_binary = False  # whether `write` gives anything but text

    def __init__(self, forms: Sequence[Form]) -> None:
        self.forms = {form.op.name: form for form in (*_STRUCTURAL, *forms)}
        self._fitting: dict[tuple[Any, ...], Mapping[str, int] | None] = {}

    # What a binding says

    def name(self, value: Any) -> str | None:
        """The name of the value's op, or None if rules must take it as a bare operand."""
        raise NotImplementedError

    def operands(self, value: Any) -> Sequence[Any]:
        raise NotImplementedError

    def attributes(self, value: Any) -> Mapping[str, Any]:
        """All else that decides what the value means, by name."""
        return {}

    def type(self, value: Any) -> Type | None:
        """None keeps every rule from the value's op, and from its users."""
        return UNTYPED

    def users(self, value: Any) -> Sequence[Any]:
        """A value for each use. Any object stands for a user that is not a value."""
        raise NotImplementedError

    def block(self, value: Any) -> Any:
        """An object that is the same for the values of one block."""
        return None

    def same(self, first: Any, second: Any) -> bool:
        """Whether a name that stands twice in a pattern may match these two."""
        return first is second

    def accepts(self, root: Any, result: Any) -> bool:
        """Whether `result`, a value or a `New`, may replace `root`. If not, later rules are tried."""
        return True

    def edit(self, ir: Any) -> Editor:
        """Begin one pass over what the user gave to `optimize`."""
        raise NotImplementedError

    # What the tools need

    def read(self, path: Path) -> Any:
        """Load a file. Any exception is reported as the file's fault."""
        raise DslcError(f"{type(self).__name__} has no `read`, so cannot load {path}")

    def write(self, ir: Any) -> bytes:
        return f"{ir}\n".encode()

    def files(self, ir: Any, path: Path) -> Mapping[Path, Contents]:
        """All that must be written for `path` to hold the IR."""
        return {path: self.write(ir)}

    def check(self, ir: Any) -> None:
        """Raise any exception if the IR is not well-formed."""

    def label(self, value: Any) -> str:
        """The short name by which a user points at a value."""
        return self.name(value) or type(value).__name__

    def labels(self, value: Any) -> Sequence[str]:
        """Every way to point at a value, the most exact last."""
        return (self.label(value),)

    def show(self, value: Any) -> str:
        """The value's definition, on one line."""
        name = self.name(value)
        if name is None:
            return self.label(value)
        parts = [f"{{{k}: {v!r}}}" for k, v in self.attributes(value).items()]
        parts += map(self.label, self.operands(value))
        return " ".join([self.label(value), "=", name, *parts])

    def comparable(self, ir: Any) -> bytes:
        """What is equal for two IRs if `dslc diff` is to take them for the same."""
        return self.write(ir)

    def size(self, ir: Any) -> int:
        """What `dslc diff` compares."""
        editor = self.edit(ir)
        try:
            return len(editor.values())
        finally:
            editor.close(False)

    def example(self, func: Function) -> tuple[Any, dict[Any, Any]] | None:
        """Return `func` in this IR, and the counterpart of each value; None if it cannot."""
        return None

    def evaluator(self) -> Evaluator | None:
        """What `verify` tests the rules with that it cannot prove."""
        return None

    # What generated code calls. A binding overrides these only for speed.

    def op(self, value: Any) -> Op | None:
        """The declared op that describes the value in full, or None."""
        form = self.forms.get(self.name(value) or "")
        if form is None or (held := form.pack(self.attributes(value))) is None:
            return None
        op = form.op
        widths = self.widths(op, *map(self.type, (value, *self.operands(value))))
        if widths is None:
            return None
        if op.valid and not form.reads_options and not op.valid(*held, None, **widths):
            return None
        return op

    def auxint(self, value: Any) -> Any:
        return self.payloads(value)[0]

    def aux(self, value: Any) -> Any:
        return self.payloads(value)[1]

    def uses(self, value: Any) -> int:
        return len(self.users(value))

    def payloads(self, value: Any) -> tuple[Any, Any]:
        form = self.forms.get(self.name(value) or "")
        return (form and form.pack(self.attributes(value))) or (0, None)

    def is_pure(self, value: Any) -> bool:
        """Whether the value may go once it is unused."""
        op = self.op(value)
        return op is not None and not op.effect

    def widths(self, op: Op, *found: Type | None) -> Mapping[str, int] | None:
        """The widths that these types, the result's first, give an op; None if they do not fit."""
        key = op, found
        if key not in self._fitting:
            fits = (
                self._fit(each, found)
                for each in op.signatures
                if _takes(op, len(found) - 1)
            )
            self._fitting[key] = next((each for each in fits if each is not None), None)
        return self._fitting[key]

    def _fit(
        self, signature: Signature, found: Sequence[Type | None]
    ) -> dict[str, int] | None:
        wanted = signature.result, *signature.operand_kinds(len(found) - 1)
        pairs = list(zip(wanted, found, strict=True))
        chosen: dict[str, Type] = {}
        for kind, of in pairs:
            if of is UNTYPED and not kind.variable:
                continue
            if of and kind.parts and len(kind.parts) == len(of.parts):
                pairs += zip(kind.parts, of.parts, strict=True)
            elif (
                of is None
                or not self.holds(kind, of)
                or (kind.variable and chosen.setdefault(kind.variable, of) is not of)
            ):
                return None
        return {variable: of.bits for variable, of in chosen.items()}

    def holds(self, kind: Kind, of: Type) -> bool:
        """A declared `type` stands for any that the host admits."""
        is_opaque = any(each.category == "opaque" for each in kind.types)
        return kind.holds(of) or (is_opaque and not of.parts)


def _takes(op: Op, count: int) -> bool:
    most = len(op.signatures[0].operands)
    least = most - (op.optional or op.variadic)
    return least <= count and (count <= most or (op.variadic and not op.optional))
