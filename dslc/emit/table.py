"""The statements of an op table: its records, kinds and ops."""

from __future__ import annotations

from collections.abc import Iterator

from dslc.emit.functions import payload_names
from dslc.emit.layout import LINE_LENGTH, listing
from dslc.emit.names import Module, field_name, kind_name, op_name, record_name
from dslc.emit.python import Code, Printer, conjunction, infix, quote, tuple_of
from dslc.model import types
from dslc.model.declarations import Instance, OpDecl, PayloadDecl
from dslc.model.targets import TargetModel
from dslc.ssa import kinds
from dslc.ssa import types as ssa_types
from dslc.ssa.kinds import Kind


class Table:
    def __init__(self, target: TargetModel, module: Module) -> None:
        self._target, self._module = target, module
        self._owners: dict[Kind, str] = {}
        for each in target.lineage():
            for slot in each.scope.slots.values():
                self._owners.setdefault(slot.kind, each.name)

    def records(self) -> Iterator[str]:
        for of in dict.fromkeys(self._target.scope.types.values()):
            if isinstance(of, types.RecordType) and of.target == self._target.name:
                make = self._module.use("collections", "namedtuple")
                names = list(map(field_name, of.fields))
                fields = quote(" ".join(names))
                if len(fields) > LINE_LENGTH:  # a list can be broken
                    fields = f"[{', '.join(map(quote, names))}]"
                yield f"{record_name(of)} = {make}({quote(record_name(of))}, {fields})"

    def kinds(self) -> Iterator[str]:
        for kind, owner in self._owners.items():
            if owner != self._target.name or kind in kinds.BASIC:
                continue
            if any(of.name in ssa_types.EXTRA for of in kind.types if of.size):
                yield f"{kind_name(kind)} = {self._runtime('kinds')}.named({quote(kind.name)})"
                continue
            maker = "flags" if ssa_types.FLAGS in kind.types else "opaque"
            if kind.register:
                holds_floats = ssa_types.FLOAT64 in kind.types
                maker = "float_register" if holds_floats else "integer_register"
            names = ", ".join(map(quote, (kind.name, *kind.bases)))
            yield f"{kind_name(kind)} = {self._runtime('kinds')}.{maker}({names})"

    def ops(self) -> Iterator[str]:
        for op in self._target.own_ops():
            args = [quote(op.name), *map(self._signature, op.instances)]
            for slot, payload in (("auxint", op.auxint), ("aux", op.aux)):
                args += [f"{slot}={self._declared_payload(payload)}"] if payload else []
            args += self._validity(op)
            args += [f"successors={op.successors}"] * op.is_block
            args += [f"optional={op.optional}"] * bool(op.optional)
            implied = {
                "variadic": op.variadic,
                "effect": op.panics,
                "faults": op.restricts_operands,
            }
            flags = sorted(
                op.attributes - {"costly"} | set(filter(implied.get, implied))
            )
            args += [f"{flag}=True" for flag in flags]
            make = self._module.use("dslc.ssa.ops", "Op")
            yield listing(f"{op_name(op.name, op.is_block)} = {make}", args)

    def _runtime(self, module: str) -> str:
        return self._module.use("dslc.ssa", module)

    def _kind(self, kind: Kind) -> str:
        if kind.parts:
            parts = ", ".join(map(self._kind, kind.parts))
            return f"{self._runtime('kinds')}.tuple_of({parts})"
        if kind.variable:
            variable = quote(self._module.local(kind.variable))
            return f"{self._runtime('kinds')}.any_integer({variable})"
        if kind.signed is not None:
            bits = 8 * max(of.size for of in kind.types)
            return f"{self._runtime('kinds')}.integer({bits}, signed={kind.signed})"
        if kind in kinds.BASIC:
            return f"{self._runtime('kinds')}.{kind.name.upper()}"
        return self._module.declared(self._owners[kind], kind_name(kind))

    def _signature(self, instance: Instance) -> str:
        parts = [tuple_of(self._kind(slot.kind) for slot in instance.operands)]
        parts += map(
            self._kind, filter(None, (instance.result.kind, instance.aux_kind))
        )
        return f"{self._module.use('dslc.ssa.ops', 'Signature')}({', '.join(parts)})"

    def _declared_payload(self, payload: PayloadDecl) -> str:
        plain = self._payload(payload.type)
        if payload.named:
            text = Printer(self._module).text
            pairs = (f"{quote(field_name(n))}: {text(e)}" for n, e in payload.defaults)
            parts = plain.removeprefix("payloads.Record(")[:-1]
            return f"payloads.Attributes({parts}, defaults={{{', '.join(pairs)}}})"
        relax = payload.optional and payload.type is not types.SYM
        return f"payloads.optional({plain})" if relax else plain

    def _payload(self, of: types.ExprType) -> str:
        self._runtime("payloads")
        match of:
            case types.RecordType():
                parts = [
                    self._module.record(of),
                    *map(self._payload, of.fields.values()),
                ]
                return f"payloads.Record({', '.join(parts)})"
            case types.TupleType():
                return f"payloads.Tuple({', '.join(map(self._payload, of.parts))})"
            case types.EnumType():
                return f"payloads.Enum({', '.join(map(quote, of.members))})"
            case types.ListType():
                return f"payloads.List({self._payload(of.element)})"
            case types.IntType() if of.name not in types.NAMED:
                return f"payloads.Integer({of.bits or 64}, {of.signed})"
            case types.OpaqueType():
                return "payloads.OBJECT"
        return f"payloads.{of.name.upper()}"

    def _validity(self, op: OpDecl) -> list[str]:
        """What every signature requires of the payloads and options alone."""
        first, *others = op.instances
        tests = [
            test
            for test in first.requires
            if not first.reads_operands(test)
            and all(test in i.requires for i in others)
        ]
        printer = Printer(self._module, payload_names(op))
        codes = list(map(printer.exact, tests))
        for slot, payload in (("auxint", op.auxint), ("aux", op.aux)):
            if payload and isinstance(payload.type, types.GenericInt):
                held = Code(slot)
                codes.insert(0, infix(held, "==", printer.wrap(held, payload.type)))
        widths = dict.fromkeys(name for i in op.instances for name in i.variables)
        params = "".join(f", {self._module.local(name)}=0" for name in widths)
        if not codes:
            return []
        return [f"valid=lambda auxint, aux, config{params}: {conjunction(codes)}"]
