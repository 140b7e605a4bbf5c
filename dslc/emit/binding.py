"""How generated code reads an IR: the expressions that the emitter inlines for each host."""

from __future__ import annotations

from collections.abc import Iterable

from dslc.emit.names import Module
from dslc.emit.python import Code, infix, integer, quote
from dslc.model.declarations import Helper, OpDecl
from dslc.model.rules import Rule

DESCRIBED = ("op", "type", "auxint", "aux")


class Binding:
    """dslc's own IR, whose values have a field for each thing that a rule reads."""

    def __init__(self, module: Module) -> None:
        self.module = module

    def read(self, value: str, part: str) -> str:
        """`part` is op, type, auxint, aux, uses or block."""
        return f"{value}.{part}"

    def uses(self, value: str, root: str) -> str:
        """`root` is that of the rule which asks, or empty in a helper or a fact."""
        return self.read(value, "uses")

    def operands(self, value: str, op: OpDecl | None, past_phi: bool = False) -> str:
        # A back edge may lead to a value that the driver has not reached yet.
        return f"{value}.{'operands()' if past_phi else 'args'}"

    def indexable(self, value: str, op: OpDecl | None, past_phi: bool = False) -> str:
        """The operands, where code takes an item or a slice of them."""
        return self.operands(value, op, past_phi)

    def shared_name(self, value: str) -> str | None:
        """What `op_name` gives, if that is worth holding in a variable."""
        return None

    def has_op(
        self, value: str, op: OpDecl, holds: bool = True, held: str = ""
    ) -> Code:
        """`held` is a variable with the value's `shared_name`."""
        subject, name = Code(self.read(value, "op")), Code(self.module.op(op))
        return infix(subject, "is" if holds else "is not", name)

    def op_name(self, value: str, op: OpDecl, held: str = "") -> str | None:
        """An expression that gives the name of `op` if the value has that op."""
        return f"{value}.op.name"

    def same(self, first: str, second: str) -> Code:
        return infix(Code(first), "is", Code(second))

    def guesses(self, op: OpDecl) -> bool:
        """Whether `has_op` may hold where `confirm` does not."""
        return False

    def confirm(self, value: str, op: OpDecl, info: str = "") -> Code:
        """The exact test of an op. It leaves the value's `DESCRIBED` parts in the variable `info`."""
        raise NotImplementedError

    def are_exclusive(self, ops: Iterable[OpDecl]) -> bool:
        """Whether `has_op` holds for at most one of these."""
        return True

    def decorator(self, prop: Helper) -> str:
        """Any decorator of a property's function."""
        return ""

    def may_refuse(self, rule: Rule) -> bool:
        """Whether the host must be asked before the rule fires."""
        return False


class HostBinding(Binding):
    """Any subclass of `dslc.hosts.Host`, read through its methods."""

    def member(self, name: str) -> str:
        return f"{self.module.declared(self.module.scope.target, 'HOST')}.{name}"

    def call(self, method: str, *args: str) -> str:
        return f"{self.member(method)}({', '.join(args)})"

    def read(self, value: str, part: str) -> str:
        return self.call(part, value)

    def operands(self, value: str, op: OpDecl | None, past_phi: bool = False) -> str:
        return self.call("operands", value)

    def op_name(self, value: str, op: OpDecl, held: str = "") -> str | None:
        return self.call("name", value)

    def same(self, first: str, second: str) -> Code:
        return Code(self.call("same", first, second))

    def may_refuse(self, rule: Rule) -> bool:
        return True


class XdslBinding(HostBinding):
    """Tests an operation's name in line, and its types and attributes only on a match."""

    def _is_plain(self, op: OpDecl | None) -> bool:
        """Whether a value of this op is the one result of an operation of that name."""
        if op is None or op.target is None or op.name.endswith(".float"):
            return False
        return not op.instances[0].result.kind.parts

    def operands(self, value: str, op: OpDecl | None, past_phi: bool = False) -> str:
        if self._is_plain(op):
            return f"{value}.op._operands"
        return super().operands(value, op)

    def indexable(self, value: str, op: OpDecl | None, past_phi: bool = False) -> str:
        operands = self.operands(value, op)
        # xDSL's own sequence is indexed by a method in Python.
        is_short = op and self._is_plain(op) and not op.variadic
        return f"[*{operands}]" if is_short else operands

    def read(self, value: str, part: str) -> str:
        if part in DESCRIBED and part != "type":
            return f"{self.call('describe', value)}.{part}"
        return super().read(value, part)

    def uses(self, value: str, root: str) -> str:
        return self.call("watched_uses", *filter(None, (value, root)))

    def confirm(self, value: str, op: OpDecl, info: str = "") -> Code:
        found = self.call("describe", value)
        subject = f"({info} := {found}).op" if info else f"{found}.op"
        return infix(Code(subject), "is", Code(self.module.op(op)))

    def shared_name(self, value: str) -> str | None:
        # A block's argument has no `op`.
        return f'getattr({value}, "op", {self.module.use("dslc.hosts.host", "NO_OP")}).name'

    def op_name(self, value: str, op: OpDecl, held: str = "") -> str | None:
        return (held or self.shared_name(value)) if self._is_plain(op) else None

    def has_op(
        self, value: str, op: OpDecl, holds: bool = True, held: str = ""
    ) -> Code:
        if not (name := self.op_name(value, op, held)):
            return super().has_op(value, op, holds)
        test = infix(Code(name), "==" if holds else "!=", Code(quote(op.name)))
        if op.variadic or op.name.startswith("arith."):
            return test
        # In another dialect, an operation may have more operands than are declared.
        count = Code(f"len({self.operands(value, op)})")
        wanted = integer(len(op.instances[0].operands))
        sized = infix(count, "==" if holds else "!=", wanted)
        return infix(test, "and" if holds else "or", sized)

    def same(self, first: str, second: str) -> Code:
        return Binding.same(self, first, second)

    def guesses(self, op: OpDecl) -> bool:
        return self._is_plain(op)

    def decorator(self, prop: Helper) -> str:
        if prop.traits & {"extern", "option", "Uses"}:
            return ""
        return f"{self.module.use('dslc.hosts.memory', 'remembered')}({prop.depth})"

    def are_exclusive(self, ops: Iterable[OpDecl]) -> bool:
        return all(map(self._is_plain, ops))

    def _is_unlimited(self, op: OpDecl) -> bool:
        """Whether xDSL is known to take the op wherever its declaration does."""
        converts = op.name == "arith.bitcast" or len(op.instances[0].variables) > 1
        is_known = op.name.startswith("arith.") and self._is_plain(op)
        return op.target is None or (is_known and not converts)

    def may_refuse(self, rule: Rule) -> bool:
        """The checker sees to types, but not to those that a declared `type` stands for,
        nor to xDSL's own limits on an op, such as that it takes no `index`."""
        if not all(self._is_unlimited(build.op) for build in rule.builds()):
            return True
        first = (part.op.instances[0] for part in rule.parts())
        kinds = (slot.kind for i in first for slot in (*i.operands, i.result))
        held = (of for k in kinds for part in (k, *k.parts) for of in part.types)
        return any(of.category == "opaque" for of in held)


_INLINED = {"": Binding, "xdsl": XdslBinding}


def binding_of(module: Module) -> Binding:
    return _INLINED.get(module.host, HostBinding)(module)
