"""How rules read xDSL's IR. A value is an `SSAValue`, or an operation with several results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.dialects.utils.bit_enum_attribute import BitEnumAttribute
from xdsl.ir import Block, Operation, OpResult
from xdsl.traits import ConstantLike
from xdsl.utils.exceptions import VerifyException

from dslc.errors import DslcError
from dslc.hosts import memory
from dslc.hosts.host import Form, Host, New
from dslc.hosts.xdsl import attributes, text
from dslc.hosts.xdsl.building import Maker, give_results
from dslc.hosts.xdsl.editor import XdslEditor, value_of
from dslc.hosts.xdsl.examples import example
from dslc.hosts.xdsl.types import from_host, to_host
from dslc.ssa import kinds, types
from dslc.ssa.ir import Function
from dslc.ssa.kinds import Kind
from dslc.ssa.ops import SELECTORS, MakeTuple, Op, Select0, Select1
from dslc.ssa.types import Type

_MOST_REMEMBERED = 1 << 14
_UNDESCRIBED = None, 0, None


class Xdsl(Host):
    suffixes = (".mlir", ".xdsl")

    def __init__(self, forms: Sequence[Form]) -> None:
        super().__init__(forms)
        self._makers: dict[Op, Maker] = {}
        # The op, auxint and aux, by an operation's class, types and properties.
        self._described: dict[tuple[Any, ...], tuple[Op | None, Any, Any]] = {}
        self._seen, self._types = memory.descriptions(), memory.descriptions()
        self._allowed: dict[tuple[Any, ...], bool] = {}
        # For a class of constants and a type: the op, and the numbers that it describes.
        self._constants: dict[tuple[Any, ...], tuple[Op | None, range]] = {}
        self._constant_classes: set[Any] = set()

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

    def type(self, value: Any) -> Type | None:
        try:
            of: Type = self._types[id(value._type)][0]
        except KeyError:
            self._types[id(value._type)] = (of := from_host(value._type)), value._type
        except AttributeError:
            of = types.tuple_of(*map(from_host, value.result_types))
        return of

    def holds(self, kind: Kind, of: Type) -> bool:
        return super().holds(kind, of) or (kind is kinds.BOOL and of.bits == 1)

    def users(self, value: Any) -> Sequence[Any]:
        if isinstance(value, Operation):
            return [result for result in value.results if result.first_use]
        return [value_of(use.operation) for use in value.uses]

    def uses(self, value: Any) -> int:
        """Past a thousand, a count is no longer exact, so that it takes a bounded time."""
        if isinstance(value, Operation):
            return len(self.users(value))
        count, use = 0, value.first_use
        while use is not None and count < 1000:
            count, use = count + 1, use._next_use
        return count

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
        if op not in self._makers:
            self._makers[op] = Maker(self.forms[op.name], type(near))
        return self._makers[op]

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
        key = part.op, of, None if maker.number else (part.auxint, part.aux), *operands
        if key not in self._allowed:
            stand_ins = Block(arg_types=map(to_host, operands)).args
            op = maker.make(
                stand_ins, maker.attributes(part.auxint, part.aux, results[0]), None
            )
            give_results(op, results)
            try:
                op.verify_()
                self._allowed[key] = True
            except VerifyException:
                self._allowed[key] = False
        parts = list(map(from_host, results))
        of = types.tuple_of(*parts) if of.parts else parts[0]
        return of if self._allowed[key] else None

    # These give what the base class would, from a table.

    def op(self, value: Any) -> Op | None:
        if type(value) is OpResult and (seen := self._seen.get(id(value.op))):
            op: Op | None = seen[0][0]
            return op
        return self.describe(value)[0]

    def auxint(self, value: Any) -> Any:
        """A constant's number is read before anything says that its op describes it."""
        if type(value) is OpResult and type(op := value.op) in self._constant_classes:
            for attribute in op.properties.values():
                if type(attribute) is IntegerAttr:
                    return attribute.value.data
        return self.describe(value)[1]

    def aux(self, value: Any) -> Any:
        return self.describe(value)[2]

    def payloads(self, value: Any) -> tuple[Any, Any]:
        return self.describe(value)[1:]

    def describe(self, value: Any) -> tuple[Op | None, Any, Any]:
        """The op, the auxint and the aux."""
        if type(value) is not OpResult:
            return self._describe_anew(value)
        op = value.op
        if (seen := self._seen.get(id(op))) is None:
            if op.attributes or op.regions or op._successors or len(op.results) > 1:
                return self._describe_anew(value)
            seen = self._seen[id(op)] = self._look_up(value), op
        found: tuple[Op | None, Any, Any] = seen[0]
        return found

    def _look_up(self, value: Any) -> tuple[Op | None, Any, Any]:
        op, own = value.op, value._type
        of = from_host(own)
        key: list[Any] = [type(op), of]
        for name, attribute in op.properties.items():
            if type(attribute) is IntegerAttr:
                number, held = attribute.value.data, attribute.type
                held = of if held is own else from_host(held)
                if held is of and not op._operands and len(op.properties) == 1:
                    found, numbers = self._constants.get(
                        (type(op), of)
                    ) or self._constant(value)
                    if number in numbers:
                        return found, number, None
                key += name, number, held
            elif type(attribute).__base__ is BitEnumAttribute:
                key += name, attribute.data
            elif op.name in self.forms or type(attribute) is FloatAttr:
                key += name, attribute
            else:
                return _UNDESCRIBED
        for operand in op._operands:
            key.append(of if operand._type is own else from_host(operand._type))
        known = self._described.get((*key,))
        if known is None:
            if len(self._described) > _MOST_REMEMBERED:
                self._described = {}
            known = self._described[(*key,)] = self._describe_anew(value)
        return known

    def _describe_anew(self, value: Any) -> tuple[Op | None, Any, Any]:
        op = super().op(value)
        return (op, *super().payloads(value)) if op else _UNDESCRIBED

    def _constant(self, value: Any) -> tuple[Op | None, range]:
        """The numbers that a constant of this class and type may have, without a test."""
        cls, of = type(value.op), from_host(value.type)
        form, numbers = self.forms.get(cls.name), range(0)
        if form and form.auxint and form.is_unrestricted and of.category == "int":
            half, payload = 1 << of.bits - 1, form.op.auxint
            fits = payload and payload.holds(-half) and payload.holds(half - 1)
            if (
                fits
                and attributes.is_constant(cls)
                and self.widths(form.op, of) is not None
            ):
                numbers = range(-half, half)
                self._constant_classes.add(cls)
        found = self._constants[cls, of] = form and form.op, numbers
        return found

    # For the tools

    def read(self, path: Path) -> Any:
        return text.read(path)

    def write(self, ir: Any) -> bytes:
        return text.write(ir).encode()

    def check(self, ir: Any) -> None:
        ir.verify()

    def size(self, ir: Any) -> int:
        """The operations that give a value, apart from constants."""
        every = self.edit(ir).operations()
        return sum(bool(op.results) and not op.has_trait(ConstantLike) for op in every)

    def label(self, value: Any) -> str:
        return text.label(value)

    def labels(self, value: Any) -> Sequence[str]:
        return text.labels(value)

    def show(self, value: Any) -> str:
        return text.show(value)

    def example(self, func: Function) -> tuple[Any, dict[Any, Any]] | None:
        return example(self, func)
