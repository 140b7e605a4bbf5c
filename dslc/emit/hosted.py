"""What only a target with a host needs: its built-ins, its results and its table of forms."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from dslc.emit.binding import HostBinding, binding_of
from dslc.emit.layout import listing
from dslc.emit.names import Module
from dslc.emit.python import (
    Binds,
    Code,
    Printer,
    infix,
    operand_tuple,
    quote,
    tuple_of,
    under,
)
from dslc.model import types
from dslc.model.declarations import Helper, OpDecl
from dslc.model.expressions import Binary, Builtin, Const, Expr, Var, traits
from dslc.model.rules import Build, Result, Rule
from dslc.model.targets import TargetModel

_PARTS = {"Type": "type", "Uses": "uses", "Block": "block", "AuxInt": "auxint"}


class HostPrinter(Printer):
    typed: Mapping[str, str] = {}  # for some values, a variable whose `type` is theirs
    root = ""  # in a rule

    def exact(self, expr: Expr) -> Code:
        match expr:
            case Binary(
                operator="==" | "!=",
                left=Builtin(name="Op", args=(Var() as x,)),
                right=Const(value=name),
            ):
                binding, op = binding_of(self.module), self.module.scope.ops[name]
                if binding.guesses(op):
                    value = self.text(x)
                    test = infix(
                        binding.has_op(value, op), "and", binding.confirm(value, op)
                    )
                    return (
                        test
                        if expr.operator == "=="
                        else Code(f"not ({test.text})", Binds.NOT)
                    )
        if not isinstance(expr, Builtin) or expr.name not in (
            *_PARTS,
            "Op",
            "Args",
            "Rest",
        ):
            return super().exact(expr)
        binding, value = binding_of(self.module), self.text(expr.args[0])
        if expr.name == "Args":
            return Code(f"{binding.operands(value, None)}[{self.text(expr.args[1])}]")
        if expr.name == "Rest":
            rest = f"{binding.operands(value, None)}[{self.text(expr.args[1])}:]"
            return Code(f"tuple({rest})")
        if expr.name == "Op":  # two values that no op describes do not have one op
            return Code(f"({binding.read(value, 'op')} or {value})")
        if expr.name == "Uses":
            return Code(binding.uses(value, self.root))
        subject = expr.args[0]
        if (
            expr.name == "Type"
            and isinstance(subject, Var)
            and subject.name in self.typed
        ):
            return Code(f"{self.typed[subject.name]}.type")
        return Code(binding.read(value, _PARTS[expr.name]))


def printer_for(
    module: Module,
    spelled: Mapping[str, str] | None = None,
    depths: Mapping[Helper, str] | None = None,
    typed: Mapping[str, str] = {},
    root: str = "",
) -> Printer:
    if not module.host:
        return Printer(module, spelled, depths)
    printer = HostPrinter(module, spelled, depths)
    printer.typed, printer.root = typed, root
    return printer


def proposal(
    rule: Rule, binding: HostBinding, text: Callable[[Expr], str]
) -> list[str]:
    """Statements that describe the result, and return it. They change nothing."""
    module, names, lines = binding.module, dict[Result, str](), []

    def spell(part: Result) -> str:
        return names[part] if isinstance(part, Build) else text(part)

    for i, build in enumerate(rule.builds(), start=1):
        fields = [module.op(build.op), text(build.type) if build.type else "None"]
        operands = operand_tuple(build, spell)
        if rule.changes_op_only and build.op.variadic:
            operands = f"(*{binding.operands('v', rule.pattern.op)},)"
        fields += [operands] * bool(operands != "()" or build.auxint or build.aux)
        fields += [text(build.auxint)] if build.auxint else ["0"] * bool(build.aux)
        fields += [text(build.aux)] if build.aux else []
        names[build] = f"new{i}"
        make = module.use("dslc.hosts.host", "New")
        lines.append(f"new{i} = {make}({', '.join(fields)})")
    result = spell(rule.result)
    asked = [Code(binding.call("accepts", "v", result))] * binding.may_refuse(rule)
    return lines + under(asked, [f"return rule, {result}"])


def connection(target: TargetModel, module: Module, base: str | None) -> str:
    """The statement that tells the host of each op. `base` is the base's table, if apart."""
    args = [quote(module.host)]
    args += (_form(op, module) for op in target.own_ops() if not op.is_block)
    if base:
        module.use(base, "HOST as BASE_HOST")
    if target.base:
        args.append("base=BASE_HOST" if base else "base=HOST")
    return listing(f"HOST = {module.use('dslc.hosts.target', 'Connection')}", args)


def _form(op: OpDecl, module: Module) -> str:
    first = op.instances[0]
    args = [module.op(op), tuple_of(quote(slot.name) for slot in first.operands)]
    defaults: dict[str, str] = {}
    for slot, payload in (("auxint", op.auxint), ("aux", op.aux)):
        if payload and payload.named:
            assert isinstance(payload.type, types.RecordType)
            args.append(f"fields={tuple_of(map(quote, payload.type.fields))}")
            args.append(f"record={module.record(payload.type)}")
            defaults |= {name: Printer(module).text(e) for name, e in payload.defaults}
        elif payload:
            args.append(f"{slot}={quote(payload.name)}")
            if payload.optional:
                defaults[payload.name] = "0" if slot == "auxint" else "None"
    if defaults:
        pairs = (f"{quote(name)}: {value}" for name, value in defaults.items())
        args.append(f"defaults={{{', '.join(pairs)}}}")
    args += ["is_unrestricted=False"] * bool(op.requires_text)
    args += ["reads_options=True"] * ("option" in traits(*first.requires))
    return f"{module.use('dslc.hosts.host', 'Form')}({', '.join(args)})"
