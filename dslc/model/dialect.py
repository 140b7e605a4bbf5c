"""The ways in which another compiler's rule files may differ from dslc's own."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Dialect:
    """The defaults are dslc's own language."""

    # How rules are read
    loose_types: bool = False  # new values' types are unchecked, as are widths
    optional_payloads: bool = False  # a result may leave out any payload
    one_zero: bool = False  # `[0]` matches -0.0 too
    host_fields: bool = False  # a helper may model a field, and a constant an option
    op_invariants: bool = False  # ops may have `invariant`, and flags have `contents`
    structural_prefix: str = ""  # an op named so replaces a structural one

    # How they are judged
    fuses_products: bool = False  # a product may be fused into a sum
    narrow_roots: bool = False  # if a rule tests its root's type, only those bits count
    big_endian: str = ""  # a constant that says whether memory is
    ghost_fields: tuple[str, ...] = ()  # fields of flags that no register holds
    # Whether dslc's generated code and driver run the rules. If not, the rules get no
    # guards and are never fired, and no waiver can be written.
    runs_here: bool = True


NATIVE = Dialect()
