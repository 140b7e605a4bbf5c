"""The compiler's limits on its input. docs/language.md lists them."""

FILE_BYTES = 16 << 20
ITEM_CHARACTERS = 1 << 16
# Every walk of a tree recurses, and CPython nests only so many brackets and `if`s.
NESTING = 64
CALL_DEPTH = 64
# The prover follows calls into their bodies, at a few frames for each level.
PYTHON_FRAMES = 8 * NESTING * CALL_DEPTH
ALTERNATIVES = 256
ORDERINGS = 1024
PATTERN_NODES = 256
TYPE_PARTS = 256
NAME_CHARACTERS = 80
INSTANCES = 1024
OPEN_WIDTHS = 5
CONSTANT_BITS = 4096
PROPERTY_DEPTH = 16
