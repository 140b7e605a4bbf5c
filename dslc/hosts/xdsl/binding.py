"""How rules read xDSL's IR. A value is an `SSAValue`, or an operation with several results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import FloatAttr
from xdsl.ir import Block, Operation, OpResult
from xdsl.traits import ConstantLike
from xdsl.utils.exceptions import VerifyException

from dslc.errors import DslcError
from dslc.hosts.host import Form, Host, New
from dslc.hosts.xdsl import attributes, text
from dslc.hosts.xdsl.building import Maker, give_results
from dslc.hosts.xdsl.changes import count_uses, watched_uses
from dslc.hosts.xdsl.descriptions import Describer
from dslc.hosts.xdsl.editor import XdslEditor, value_of
from dslc.hosts.xdsl.examples import example
from dslc.hosts.xdsl.types import from_host, to_host, type_of
from dslc.hosts.xdsl.walk import Walk
from dslc.ssa import kinds, types
from dslc.ssa.ir import Function
from dslc.ssa.kinds import Kind
from dslc.ssa.ops import SELECTORS, MakeTuple, Op, Select0, Select1
from dslc.ssa.types import Type


class Xdsl(Host):
    suffixes = (".mlir", ".xdsl")

    def __init__(self, forms: Sequence[Form]) -> None:
        super().__init__(forms)
        self.makers: dict[Op, Maker] = {}
        self._allowed: dict[tuple[Any, ...], bool] = {}
        describer = Describer(self)
        self.describe, self.described = describer.describe, describer.by_operation

    type = staticmethod(type_of)
    uses = staticmethod(count_uses)
    watched_uses = staticmethod(watched_uses)

    def name(self, value: Any) -> str | None:
        op = value.op if type(value) is OpResult else value
        if (
            not isinstance(op, Operation)
            or op.regions
            or op.successors
            or not op.results
        ):
            return None
        if op is not value and len(op.results) > 1:
            return f"Select{value.index if value.index < 2 else 'N'}"
        name: str = op.name
        if any(type(each) is FloatAttr for each in op.properties.values()):
            return name + attributes.FLOAT_SUFFIX * attributes.is_constant(type(op))
        return name

    def operands(self, value: Any) -> Sequence[Any]:
        if type(value) is not OpResult:
            return tuple(getattr(value, "_operands", ()))
        return tuple(value.op._operands) if len(value.op.results) == 1 else (value.op,)

    def attributes(self, value: Any) -> Mapping[str, Any]:
        op, form = getattr(value, "op", value), self.forms[self.name(value) or ""]
        if form.op in SELECTORS:
            return {"index": value.index} if form.auxint else {}
        if form.auxint and attributes.is_constant(type(op)):
            held, *others = chain(op.properties.values(), op.attributes.values())
            number = attributes.number_of(held, form)
            fits = not others and getattr(held, "type", None) == value.type
            return {form.auxint: number if fits else attributes.UNDESCRIBED}
        return attributes.read(form, op)

    def holds(self, kind: Kind, of: Type) -> bool:
        return super().holds(kind, of) or (kind is kinds.BOOL and of.bits == 1)

    def users(self, value: Any) -> Sequence[Any]:
        if isinstance(value, Operation):
            return [result for result in value.results if result.first_use]
        return [value_of(use.operation) for use in value.uses]

    def block(self, value: Any) -> Any:
        owner = getattr(value, "owner", value)
        return owner if isinstance(owner, Block) else owner.parent

    def edit(self, ir: Any) -> XdslEditor:
        if not isinstance(ir, Operation):
            given = type(ir).__name__
            raise DslcError(
                f"expected an xDSL operation, such as a module, not {given}"
            )
        return XdslEditor(self, ir)

    def maker(self, op: Op, near: Any = None) -> Maker:
        if op not in self.makers:
            self.makers[op] = Maker(self.forms[op.name], type(near))
        return self.makers[op]

    def accepts(self, root: Any, result: Any) -> bool:
        """Whether the result has the root's type, and xDSL allows its operations' types."""
        return self._allowed_type(result, root) is self.type(root)

    def _allowed_type(self, part: Any, root: Any) -> Type | None:
        if type(part) is not New:
            return self.type(part)
        found = [self._allowed_type(arg, root) for arg in part.args]
        operands = [each for each in found if each]
        if len(operands) < len(found):
            return None
        if part.op is MakeTuple:
            return types.tuple_of(*operands)
        if part.op in SELECTORS:
            return operands[0].parts[{Select0: 0, Select1: 1}.get(part.op, part.auxint)]
        of = part.type or self.type(root)
        assert of
        results = [to_host(each) for each in of.parts or (of,)]
        maker = self.maker(part.op, getattr(root, "op", root))
        if maker.number and not maker.holds(part.auxint, of):
            return None
        if part.op.name == "arith.bitcast" and types.INDEX in (of, *operands):
            return None  # xDSL allows it, but MLIR does not
        key = part.op, of, None if maker.number else (part.auxint, part.aux), *operands
        if key not in self._allowed:
            stand_ins = Block(arg_types=map(to_host, operands)).args
            named, _ = maker.template(part.auxint, part.aux, of)
            op = maker.make(stand_ins, named, None)
            give_results(op, results)
            try:
                op.verify_()
                self._allowed[key] = True
            except (VerifyException, ValueError):
                self._allowed[key] = False
        parts = list(map(from_host, results))
        of = types.tuple_of(*parts) if of.parts else parts[0]
        return of if self._allowed[key] else None

    # These give what the base class would, from a table.

    def op(self, value: Any) -> Op | None:
        return self.describe(value).op

    def payloads(self, value: Any) -> tuple[Any, Any]:
        found = self.describe(value)
        return found.auxint, found.aux

    # For the tools

    def read(self, path: Path) -> Any:
        return text.read(path)

    def write(self, ir: Any) -> bytes:
        return text.write(ir).encode()

    def check(self, ir: Any) -> None:
        ir.verify()

    def size(self, ir: Any) -> int:
        """The operations that give a value, apart from constants."""
        every = Walk(ir)
        return sum(bool(op.results) and not op.has_trait(ConstantLike) for op in every)

    def label(self, value: Any) -> str:
        return text.label(value)

    def labels(self, value: Any) -> Sequence[str]:
        return text.labels(value)

    def show(self, value: Any) -> str:
        return text.show(value)

    def example(self, func: Function) -> tuple[Any, dict[Any, Any]] | None:
        return example(self, func)
