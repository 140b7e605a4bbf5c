"""dslc compiles typed, proved rewrite rules into fast Python rewriters."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dslc.errors import CompileError, DslcError, Panic

if TYPE_CHECKING:
    from dslc.build.adhoc import compile_rules
    from dslc.ssa.target import load_target

__all__ = ["CompileError", "DslcError", "Panic", "compile_rules", "load_target"]

# Running a target must not load the compiler, nor compiling load generated code.
_LAZY = {"compile_rules": "dslc.build.adhoc", "load_target": "dslc.ssa.target"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'dslc' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
