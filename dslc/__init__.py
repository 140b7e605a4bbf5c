"""dslc compiles typed, proved rewrite rules into fast Python rewriters."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dslc.errors import CompileError, DslcError, InvariantError, Panic

if TYPE_CHECKING:
    from dslc.project.adhoc import compile_rules
    from dslc.ssa.errors import InvalidFunction, NotLowered, RewriteLoop, StepLimit
    from dslc.ssa.target import load_target

__all__ = [
    "CompileError",
    "DslcError",
    "InvalidFunction",
    "InvariantError",
    "NotLowered",
    "Panic",
    "RewriteLoop",
    "StepLimit",
    "compile_rules",
    "load_target",
]

# Running a target must not load the compiler, nor compiling load generated code.
_LAZY = {"compile_rules": "dslc.project.adhoc", "load_target": "dslc.ssa.target"}
_LAZY |= dict.fromkeys(
    ("InvalidFunction", "NotLowered", "RewriteLoop", "StepLimit"), "dslc.ssa.errors"
)


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'dslc' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
