"""How a host runs small graphs, and says which operands and attributes suit an op."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from dslc.hosts.evaluation.dice import Dice
from dslc.hosts.evaluation.graphs import INPUT, Graph, Leaf, Value
from dslc.hosts.evaluation.tensors import Data, Shape, Tensor, tensor, tensors_in
from dslc.hosts.host import Form, Host
from dslc.ssa import arith, payloads
from dslc.ssa.payloads import Payload

_BLIND = 0.04  # how often a recipe is ignored, since it may overlook valid inputs
_FLOAT_BITS = {payloads.FLOAT32: 32, payloads.FLOAT64: 64}
_FLOATS = (0.0, 1.0, 1.0, -1.0, 0.5, 2.0, 3.0, -0.5, 0.1, 0.25, 1.5, -2.0, 1e-3)


class Invalid(Exception):
    """The host refuses a node, with these inputs."""


class Undecided(Exception):
    """The evaluator cannot say what a node gives."""


@dataclass
class Call:
    """A node that is being drawn: its first operand, then its attributes, then the rest."""

    form: Form
    op: str  # its name among the recipes
    count: int  # of its operands, once they are all there
    dice: Dice
    operands: list[Value] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)

    @property
    def outputs(self) -> int:
        return len(self.form.op.signatures[0].result.parts) or 1

    @property
    def shape(self) -> Shape:
        """That of the first operand."""
        return self.tensor(0).shape if self.operands else ()

    @property
    def rank(self) -> int:
        return len(self.shape)

    def tensor(self, index: int) -> Tensor:
        """An operand, or the first item of one that is a sequence."""
        for found in tensors_in(self.operands[index].data):
            return found
        raise Invalid("an operand is missing")

    def get(self, name: str, otherwise: Any = None) -> Any:
        """An attribute that has been drawn, or `otherwise` if that is an empty list."""
        if name not in self.attributes or self.attributes[name] == ():
            return otherwise
        return plain(self.form.payloads()[name], self.attributes[name])

    def next_name(self) -> str:
        """That of the operand to be drawn."""
        names = self.form.operands
        return names[min(len(self.operands), len(names) - 1)]


# It gives an attribute's value, or None for its default. For an operand it gives a shape,
# as a tuple, to be filled with anything; or else the contents; or a whole `Leaf`.
Recipe: TypeAlias = Callable[[Call], Any]
Perturb: TypeAlias = Callable[[Tensor], Tensor]


class Built(NamedTuple):
    ir: Any
    root: Any


class Run(NamedTuple):
    data: Data  # of the root
    gaps: tuple[
        str, ...
    ] = ()  # what the host's runtime lacks, and something stood in for


class Evaluator:
    """A binding gives `dtypes`, `apply`, `build` and `run`, and recipes where ops need them."""

    name = ""  # of the runtime, for reports
    every_dtype: Sequence[str] = ("float32",)  # that an input may have
    input_forms: Sequence[str] = (INPUT,)
    constant_forms: Sequence[str] = ()
    literals: Collection[str] = ()  # the ops that stand for leaves: see `literal`
    conversions: Collection[str] = ()  # a match of these alone has no tolerance
    fixed: Collection[str] = ()  # the attributes that can have just one value here
    recipes: Mapping[str, Recipe] = {}  # by "op name", or by the name alone

    def __init__(self, host: Host) -> None:
        self.host = host

    def settings(self, ops: Collection[str]) -> Sequence[Any]:
        """What else a graph for a rule with these ops may vary in. The first is the plainest."""
        return (None,)

    def dtypes(self, call: Call) -> Sequence[str]:
        """Those that the next operand may have, the plainest first."""
        raise NotImplementedError

    def dtype_named(self, hint: Any) -> str | None:
        """The dtype that a condition may mean by this value."""
        return None

    def literal(self, op: str, leaf: Leaf, dice: Dice) -> Leaf:
        """A leaf that is near to `leaf`, and that matches one of `literals`."""
        raise NotImplementedError

    def apply(self, call: Call) -> Data:
        """Run one node, or raise `Invalid` or `Undecided`."""
        raise NotImplementedError

    def build(self, graph: Graph) -> Built:
        """Raise `Invalid` if the graph's setting cannot hold it."""
        raise NotImplementedError

    def run(self, ir: Any, graph: Graph, perturb: Perturb | None = None) -> Run:
        """Run what was built of `graph`, rewritten or not. `perturb` acts on every operand."""
        raise NotImplementedError

    def run_elsewhere(self, ir: Any, graph: Graph) -> Data:
        """As `run`, in a second implementation."""
        raise Undecided

    def family(self, op: str) -> str:
        """The name that the recipes know an op by."""
        return op

    def attribute(self, call: Call, name: str) -> Any:
        """Draw an attribute, in the form in which it is declared."""
        dice, defaults, payload = (
            call.dice,
            call.form.defaults,
            call.form.payloads()[name],
        )
        if name in defaults and dice.chance(dice.defaults):
            return defaults[name]
        found = self._follow(call, name, lambda _: _anything(payload, call))
        held = None if found is None else declared(payload, found)
        if held is None and name not in defaults:
            raise Invalid(f"no value was found for `{name}`")
        return defaults[name] if held is None else held

    def operand(self, call: Call) -> Leaf:
        """Draw the next operand."""
        dice, dtype = call.dice, call.dice.dtype(self.dtypes(call))
        found = self._follow(call, call.next_name(), _broadcasting)
        if isinstance(found, Leaf):
            return found
        is_free = isinstance(found, tuple)
        if is_free and min(found, default=0) < 0:
            raise Invalid("a size is negative")
        data = dice.contents(found, dtype) if is_free else tensor(found, dtype)
        return self.expose(Leaf(data, is_free=is_free), dice)

    def expose(self, leaf: Leaf, dice: Dice) -> Leaf:
        """Draw how much the graph says of a leaf."""
        if not isinstance(data := leaf.data, Tensor):
            return leaf
        if self.constant_forms and dice.chance(max(dice.constants, 0.7 - leaf.is_free)):
            return Leaf(data, dice.choice(self.constant_forms), is_free=leaf.is_free)
        form = dice.choice(self.input_forms) if dice.chance(dice.daring / 2) else INPUT
        axes = (i for i in range(data.array.ndim) if dice.hides and dice.chance(0.5))
        return Leaf(data, form, frozenset(axes), leaf.is_free)

    def _follow(self, call: Call, name: str, otherwise: Recipe) -> Any:
        recipe = self.recipes.get(f"{call.op} {name}") or self.recipes.get(name)
        try:
            return (recipe if recipe and not call.dice.chance(_BLIND) else otherwise)(
                call
            )
        except (IndexError, TypeError, ValueError, ZeroDivisionError) as error:
            raise Invalid(f"no `{name}` suits the other operands") from error


def _broadcasting(call: Call) -> Shape:
    given = [each.shape for each in tensors_in(*(x.data for x in call.operands))]
    return call.dice.beside(call.dice.choice(given)) if given else call.dice.shape()


def _anything(payload: Payload, call: Call) -> Any:
    dice = call.dice
    if isinstance(payload, payloads.List):
        count = dice.choice((1, 1, 2, call.rank, max(call.rank - 2, 0)))
        return [_anything(payload.element, call) for _ in range(count)]
    if isinstance(payload, payloads.Integer):
        return dice.choice((0, 1, 0, 1, 2, 3, -1, dice.axis(call.rank)))
    if payload in _FLOAT_BITS:
        return dice.choice((*_FLOATS, dice.uniform(-3, 3), dice.random()))
    if isinstance(payload, payloads.Enum):
        return dice.choice(payload.members)
    return dice.chance(0.5) if payload is payloads.BOOL else None


def plain(payload: Payload, held: Any) -> Any:
    """An attribute's value, with Python's floats and lists."""
    if isinstance(payload, payloads.List):
        return [plain(payload.element, item) for item in held]
    return arith.decode(held, _FLOAT_BITS[payload]) if payload in _FLOAT_BITS else held


def declared(payload: Payload, value: Any) -> Any:
    """Undo `plain`, or return None. A list and its first item stand for each other."""
    is_list = isinstance(value, list | tuple)
    if isinstance(payload, payloads.List):
        items = [declared(payload.element, x) for x in (value if is_list else [value])]
        return None if None in items else tuple(items)
    if is_list:
        return declared(payload, value[0]) if value else None
    if payload in _FLOAT_BITS:
        is_number = isinstance(value, int | float)
        return arith.encode(float(value), _FLOAT_BITS[payload]) if is_number else None
    if payload is payloads.BOOL:
        return bool(value) if value in (0, 1) else None
    if payload.opaque:
        return value if isinstance(value, Tensor) else None
    value = int(value) if isinstance(value, bool) else value
    return value if payload.holds(value) else None
