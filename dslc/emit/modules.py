"""Whole generated modules. Each statement is on one line, until `layout` breaks it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dslc.emit.functions import evaluator, helper_functions, rewriter
from dslc.emit.hosted import connection
from dslc.emit.names import Module, module_name
from dslc.emit.python import Printer, quote, tuple_of
from dslc.emit.table import Table
from dslc.model.declarations import OpDecl
from dslc.model.rules import Rule
from dslc.model.targets import PassModel, TargetModel
from dslc.ssa.target import INTERFACE

if TYPE_CHECKING:
    from jinja2 import Environment

# The package of each target that a module may import from. Its own is ".".
Packages = Mapping[str, str]


@cache
def _environment() -> Environment:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    return Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )


def _render(template: str, module: Module, **parts: Any) -> str:
    page = _environment().get_template(f"{template}.py.jinja")
    return page.render(target=module.scope.target, imports=module.imports(), **parts)


def _module(
    target: TargetModel, packages: Packages, host: str = "", is_table: bool = False
) -> Module:
    tables = {name: f"{package}.ops" for name, package in packages.items()}
    if target.name in tables:
        tables[target.name] = ".ops"
        if is_table:
            del tables[target.name]
    return Module(target.scope, tables, host)


def ops_module(target: TargetModel, packages: Packages, host: str = "") -> str:
    module = _module(target, packages, host, is_table=True)
    table = Table(target, module)
    groups = [list(table.records()), list(table.kinds()), list(table.ops())]
    if host:
        base = packages.get(target.base.name) if target.base else None
        groups.append([connection(target, module, base and f"{base}.ops")])
    own = [h for h in target.scope.symbols.values() if h.target == target.name]
    functions = [
        f for each in own for f in helper_functions(each, target.facts, module)
    ]
    return _render(
        "ops", module, groups=list(filter(None, groups)), functions=functions
    )


def meanings_module(target: TargetModel, packages: Packages) -> str:
    module = _module(target, packages)
    module.use("dslc.ssa.meanings", "Meanings")
    functions = [
        evaluator(op, number, module)
        for op in target.own_ops()
        for number, instance in enumerate(op.instances)
        if instance.meaning
    ]
    return _render("meanings", module, functions=functions)


def pass_module(
    target: TargetModel, rules: PassModel, packages: Packages, host: str = ""
) -> str:
    module = _module(target, packages, host)
    module.use("dslc.ssa.ruleset", "RuleSet")
    module.helpers |= {helper.symbol for helper in rules.helpers}
    by_root: dict[OpDecl, list[Rule]] = {}
    for rule in rules.rules:
        by_root.setdefault(rule.pattern.op, []).append(rule)
    functions = [
        f for each in rules.helpers for f in helper_functions(each, {}, module)
    ]
    # In order of name, so that moving a rule moves no section.
    for op in sorted(by_root, key=lambda op: (op.is_block, op.name)):
        functions += rewriter(op, by_root[op], module)
    return _render("pass", module, name=quote(rules.name), functions=functions)


def package_module(
    target: TargetModel, passes: list[str], packages: Packages, host: str = ""
) -> str:
    module = Module(target.scope, {})
    module.use("dslc.hosts.target" if host else "dslc.ssa.target", "define")
    module.use("dslc.ssa.target", "package_modules")
    args = [str(INTERFACE), quote(target.name), "package_modules(__name__)"]
    if target.base:
        module.use(packages[target.base.name], "DEFINITION as BASE")
        args.append("base=BASE")
    text = Printer(module).text
    options = [
        f"{quote(option.name)}: ({text(option.default)}, {tuple_of(map(text, option.values))})"
        for option in target.own_options()
    ]
    args += [f"options={{{', '.join(options)}}}"] if options else []
    modules = (f"{quote(name)}: {quote(module_name(name))}" for name in passes)
    args.append(f"passes={{{', '.join(modules)}}}")
    args.append(f"pipeline={tuple_of(map(quote, target.pipeline))}")
    return _render("package", module, definition=", ".join(args))
