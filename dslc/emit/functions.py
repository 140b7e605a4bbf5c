"""The functions of generated modules: rewriters, helpers, properties and evaluators."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from dslc.emit.actions import Action
from dslc.emit.binding import binding_of
from dslc.emit.decisions import Function, TreeWriter
from dslc.emit.hosted import printer_for
from dslc.emit.names import Module, helper_name, op_name
from dslc.emit.patterns import Known
from dslc.emit.python import (
    INDENT,
    Code,
    Printer,
    conjunction,
    indented,
    quote,
    tuple_of,
)
from dslc.match.constants import constant_on_right
from dslc.match.tree import decide
from dslc.model import types
from dslc.model.declarations import Helper, OpDecl, poison_flag
from dslc.model.expressions import (
    Builtin,
    Call,
    Construct,
    Convert,
    Expr,
    Field,
    If,
    Let,
    Var,
    traits,
    variables,
    walk,
)
from dslc.model.rules import Operand, Pattern, Rule


def rewriter(op: OpDecl, rules: Sequence[Rule], module: Module) -> list[Function]:
    """The function that tries the rules of a root op, and any that it is split into."""
    # A host's test of an op may be a guess, and the host may refuse a fold.
    constant, rules = (None, rules) if module.host else constant_on_right(rules)
    actions = {rule: Action(rule, module) for rule in rules}
    root = rules[0].pattern.name
    options = [module.op(op)]
    if (depth := max(_depth(rule.pattern) for rule in rules)) > 1:
        options.append(f"depth={depth}")
    if any(action.traits & {"Uses", "inspects"} for action in actions.values()):
        options.append("reads_uses=True")
    if module.host and any("inspects" in action.traits for action in actions.values()):
        options.append("inspects=True")
    name = f"rewrite_{op_name(op.name, op.is_block)}"
    function = Function(f"RULES.on({', '.join(options)})", name, [root, "config"])
    writer = TreeWriter(function, actions)
    known = Known(printer_for(module), {(): op}, {(): root}, {})
    return writer.functions(writer.write(decide(rules), known, constant))


def _depth(node: Pattern | Operand) -> int:
    return (
        1 + max(map(_depth, node.args), default=0) if isinstance(node, Pattern) else 1
    )


def helper_functions(
    helper: Helper, facts: Mapping[str, Sequence[Rule]], module: Module
) -> list[Function]:
    if helper.depth:
        return _property(helper, facts, module)
    printer = printer_for(module)
    params = [module.local(param.name) for param in helper.params]
    body = [*_require(helper.name, helper.requires, printer)]
    body += printer.returning(helper.body) if helper.body else _extern(helper, printer)
    params += ["config"] * ("option" in helper.traits)
    return [Function("", helper_name(helper.symbol), params, indented(body))]


def _require(name: str, tests: Sequence[Expr], printer: Printer) -> Iterator[str]:
    if tests:
        yield f"if not ({conjunction(map(printer.exact, tests))}):"
        yield INDENT + printer.call("broken_invariant", Code(quote(name))).text


def _extern(helper: Helper, printer: Printer) -> Iterator[str]:
    """A Python function takes and gives real floats, and its integers are wrapped."""
    module, of = printer.module, helper.result.type
    args = (
        printer.as_float(p) if isinstance(p.type, types.FloatType) else printer.exact(p)
        for p in helper.params
    )
    yield f"extern_fn = {printer.support('extern', Code(quote(helper.extern or ''))).text}"
    result = Code("part1")
    if isinstance(of, types.RecordType):  # unpacking tests its length
        result = Code(tuple_of(f"part{i + 1}" for i in range(len(of.fields))))
    yield "try:"
    names = result.text[1:-1] if ", " in result.text else result.text
    yield f"{INDENT}{names} = extern_fn({', '.join(arg.text for arg in args)})"
    yield "except Exception as error:"
    yield f"{INDENT}error.add_note({quote(f'in the extern `{helper.extern}`')})"
    yield f"{INDENT}raise"
    if isinstance(of, types.FloatType):
        result = printer.call("encode", result, printer.bits(of))
    elif isinstance(of, types.RecordType):
        result = printer.support("new_record", Code(module.record(of)), result)
    elif isinstance(of, types.ListType):
        result = Code(f"tuple({result.text})")
    elif of is types.BOOL:
        result = Code(f"bool({result.text})")
    elif types.is_integer(of):
        result = printer.wrap(Code(f"int({result.text})"), of)
    yield f"return {result.text}"


def _property(
    helper: Helper, facts: Mapping[str, Sequence[Rule]], module: Module
) -> list[Function]:
    assert helper.body
    # Properties that ask for one another share one count of the depth.
    cycle = [other for other in _asked(helper, facts) if helper in _asked(other, facts)]
    actions = {
        fact: Action(fact, module, dict.fromkeys(cycle, "depth - 1"))
        for fact in facts[helper.name]
    }
    params = ["v", *["config"] * ("option" in helper.traits), f"depth={helper.depth}"]
    writer = TreeWriter(
        Function(
            binding_of(module).decorator(helper), helper_name(helper.symbol), params
        ),
        actions,
    )
    steps = decide(actions, root_known=False)
    tree = writer.write(steps, Known(printer_for(module), {}, {(): "v"}, {}))
    body = ["if depth:", *indented(tree)] if tree else []
    printer = printer_for(
        module, {helper.params[0].name: "v"}, dict.fromkeys(cycle, "depth")
    )
    return writer.functions([*body, *printer.returning(helper.body)])


def _asked(start: Helper, facts: Mapping[str, Sequence[Rule]]) -> list[Helper]:
    """The properties that answering `start` may ask for."""
    found: list[Helper] = []
    pending = [start]
    for helper in pending:
        code = [e for fact in facts.get(helper.name, ()) for e in fact.expressions()]
        for expr in walk(*code, *filter(None, [helper.body])):
            if (
                isinstance(expr, Call)
                and expr.helper.depth
                and expr.helper not in found
            ):
                found.append(expr.helper)
                pending.append(expr.helper)
    return found


def payload_names(op: OpDecl) -> dict[str, str]:
    declared = {"auxint": op.auxint, "aux": op.aux}
    return {payload.name: slot for slot, payload in declared.items() if payload}


def evaluator(op: OpDecl, number: int, module: Module) -> Function:
    instance = op.instances[number]
    assert instance.meaning
    printer = Printer(module, payload_names(op))
    requires = [test for test in instance.requires if instance.reads_operands(test)]
    used = variables(instance.meaning, *requires)
    params, body = ["auxint", "aux"], []
    for i, slot in enumerate(instance.operands):
        name, is_list = module.local(slot.name), i >= op.required
        params.append(
            f"{name}=None" if is_list and op.optional else "*" * is_list + name
        )
        if is_list and op.optional:
            body.append(f"{name} = () if {name} is None else ({name},)")
        narrowed = printer.from_bits(Code(name), slot.type).text
        if slot.name not in used:
            narrowed = name
        if narrowed != name and is_list:
            narrowed = f"tuple([{narrowed} for {name} in {name}])"
        if poison_flag(slot.name) in used:
            flag, test = module.local(poison_flag(slot.name)), "is_poison"
            body.append(f"{flag} = {module.use('dslc.ssa.poison', test)}({name})")
            narrowed = name if narrowed == name else f"{name} if {flag} else {narrowed}"
        body += [f"{name} = {narrowed}"] * (narrowed != name)
    params += ["*"] * bool(instance.variables and op.optional)
    params += map(module.local, instance.variables)
    required = [*_require(op.name, requires, printer)]
    if "poison" in traits(*requires):
        poisoned = module.use("dslc.ssa.poison", "Poisoned")
        required = ["try:", *indented(required), f"except {poisoned}:", required[-1]]
    body += required
    body += printer.returning(_as_bits(instance.meaning))
    several = len(op.instances) > 1
    return Function(
        f"MEANINGS.of({module.op(op)}{f', {number}' * several})",
        f"eval_{op_name(op.name, op.is_block)}{f'_{number}' * several}",
        params,
        indented(body),
    )


def _unsigned(of: types.ExprType) -> types.ExprType:
    if isinstance(of, types.TupleType):
        return types.tuple_of(*map(_unsigned, of.parts))
    return types.with_sign(of, False) if isinstance(of, types.IntType) else of


def _as_bits(expr: Expr) -> Expr:
    """The interpreter holds integers unsigned."""
    of = _unsigned(expr.type)
    match expr:
        case _ if of is expr.type:
            return expr
        case Builtin(name="poison"):
            return expr
        case If():
            return If(of, expr.test, _as_bits(expr.then), _as_bits(expr.otherwise))
        case Let():
            return Let(of, expr.name, expr.value, _as_bits(expr.body))
        case Construct():
            return Construct(of, tuple(map(_as_bits, expr.args)))
    if isinstance(expr.type, types.TupleType):
        whole = Var(expr.type, "%whole")
        parts = tuple(Field(part, whole, i) for i, part in enumerate(expr.type.parts))
        return Let(of, whole.name, expr, _as_bits(Construct(expr.type, parts)))
    return Convert(of, expr)
