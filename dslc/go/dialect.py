"""Where Go's rule files differ from dslc's. docs/go.md gives the reasons."""

from dslc.model.dialect import Dialect

GO = Dialect(
    loose_types=True,
    optional_payloads=True,
    one_zero=True,
    host_fields=True,
    op_invariants=True,
    structural_prefix="Go",
    fuses_products=True,
    narrow_roots=True,
    big_endian="config.BigEndian",
    ghost_fields=("minimum",),
    runs_here=False,
)
