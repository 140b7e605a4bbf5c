"""Small changes to a drawn graph: towards a condition, at random, or towards simplicity."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dslc.hosts.evaluation.dice import MOST_ELEMENTS
from dslc.hosts.evaluation.evaluator import declared, plain
from dslc.hosts.evaluation.graphs import INPUT, Leaf, Node, under
from dslc.hosts.evaluation.tensors import FLOATS, Tensor, converted
from dslc.ssa.payloads import Payload
from dslc.verify.testing.conditions import WHOLE, Test
from dslc.verify.testing.drawing import (
    LEAF,
    NODE,
    SAME_AS,
    SETTING,
    Choices,
    Draft,
    Drawer,
    Key,
)

_MOST_RANK = 6
_LONG = 300  # a size that 8 bits cannot count


class Edit(NamedTuple):
    choices: Choices
    firm: tuple[Key, ...] = ()


def _set(draft: Draft, key: Key, value: Any) -> Edit:
    return Edit(draft.choices | {key: value}, (key,))


def _forget(draft: Draft, *keys: Key) -> Edit:
    return Edit({key: made for key, made in draft.choices.items() if key not in keys})


def _tensors(draft: Draft) -> Iterator[tuple[Key, Leaf, Tensor]]:
    for key, made in draft.choices.items():
        if key[1] == LEAF and isinstance(made.data, Tensor):
            yield key, made, made.data


def _each_tensor(draft: Draft, change: Callable[[Leaf, Tensor], Tensor]) -> Edit:
    changed = {
        key: replace(leaf, data=new)
        for key, leaf, held in _tensors(draft)
        if (new := change(leaf, held)) is not held
    }
    return Edit(draft.choices | changed, tuple(changed)[:1])


def _retyped(draft: Draft, old: str, new: str) -> Edit:
    return _each_tensor(
        draft,
        lambda leaf, held: (
            converted(held, new)
            if held.dtype == old and (leaf.is_free or old in FLOATS)
            else held
        ),
    )


def _resized(draft: Draft, old: int, new: int) -> Edit:
    def change(leaf: Leaf, held: Tensor) -> Tensor:
        if not leaf.is_free or old not in held.shape:
            return held
        return _shaped(held, [new if size == old else size for size in held.shape])

    return _each_tensor(draft, change)


def _shaped(held: Tensor, shape: list[int]) -> Tensor:
    is_sound = all(type(size) is int and size >= 0 for size in shape)
    if not is_sound or len(shape) > _MOST_RANK:
        return held
    if math.prod(size or 1 for size in shape) > MOST_ELEMENTS:
        return held
    return held.holding(held.array if held.array.size else 1, shape)


def traits(draft: Draft) -> Iterator[tuple[Key, Any]]:
    """What tells graphs apart roughly."""
    for key, made in draft.choices.items():
        if key[1] == LEAF and isinstance(held := made.data, Tensor):
            yield from (
                (key, each) for each in (held.dtype, made.form, len(held.shape))
            )
            yield key, tuple(size in held.shape for size in (0, 1))
            if not made.is_free:
                yield key, frozenset(np.sign(np.nan_to_num(held.array + 0)).flat)
        elif type(made) is tuple and key != SETTING:
            yield key, frozenset(
                max(min(x, 2), -1) if type(x) is int else x for x in made
            )
        elif key[1] not in (LEAF, NODE):
            yield key, max(min(made, 5), -1) if type(made) is int else made


class Changer:
    def __init__(self, drawer: Drawer, literals: Sequence[float]) -> None:
        self.literals = literals
        self.drawer, self.evaluator, self.dice = drawer, drawer.evaluator, drawer.dice
        self.dtypes = self.evaluator.every_dtype

    def payload(self, draft: Draft, key: Key) -> Payload | None:
        """None unless the key is an attribute's."""
        node = draft.graph.values.get(key[0])
        if not isinstance(node, Node):
            return None
        return self.evaluator.host.forms[node.op].payloads().get(key[1])

    # Towards a condition

    def towards(self, draft: Draft, test: Test, value_of: Callable[[Any], Any]) -> Edit:
        """Change one thing that a failing test reads, often to a value that it mentions."""
        dice = self.dice
        if not test.reads or dice.chance(0.08):
            return self.at_random(draft)
        read = dice.choice(test.reads)
        if (key := self.choice_under(draft, read)) is None:
            return self.at_random(draft)
        others = [expr for expr, reads in test.hints if read not in reads]
        if dice.chance(0.15) or not others:
            others = [expr for expr, _ in test.hints]
        hint = value_of(dice.choice(others)) if others and dice.chance(0.8) else None
        if isinstance(hint, dict):
            copied = {
                (key[0], name): held
                for name, held in hint.items()
                if (of := self.payload(draft, (key[0], name))) and not of.opaque
            }
            if copied:
                return Edit(draft.choices | copied, tuple(copied))
            hint = None
        if key[1] == LEAF:
            return self.leaf_towards(draft, key, hint)
        if hint is not None and (payload := self.payload(draft, key)):
            old = plain(payload, draft.choices[key])
            if isinstance(old, list) and old and isinstance(hint, int | float):
                hint = self.blend(old, hint) if dice.chance(0.7) else hint
            if (held := declared(payload, hint)) is not None:
                return _set(draft, key, held)
        return _forget(draft, key)

    def choice_under(self, draft: Draft, read: Key) -> Key | None:
        values, name = draft.graph.values, read[0]
        if name not in values:
            return None
        if read[1] != WHOLE and read in draft.choices:
            return read
        if (name, LEAF) in draft.choices and self.dice.chance(0.95):
            return name, LEAF
        below = set(under(values[name]))
        keys = [
            key
            for key in draft.choices
            if values.get(key[0]) in below
            and key[1] != NODE
            and (key[1] != SAME_AS or key[0] == name)
        ]
        return self.dice.choice(keys) if keys else None

    def blend(self, items: list[Any], number: float) -> list[Any]:
        """Put the number in one place, in some, or in all."""
        dice = self.dice
        at, share = dice.randrange(len(items)), dice.choice((0, 0.5, 1))
        return [
            number if i == at or dice.chance(share) else x for i, x in enumerate(items)
        ]

    def leaf_towards(self, draft: Draft, key: Key, hint: Any) -> Edit:
        dice, leaf = self.dice, draft.choices[key]
        if not isinstance(held := leaf.data, Tensor):
            return _forget(draft, key)
        dtype = (
            hint.dtype if isinstance(hint, Tensor) else self.evaluator.dtype_named(hint)
        )
        if dtype and dtype in self.dtypes and dtype != held.dtype and dice.chance(0.5):
            if dice.chance(0.5):
                return _retyped(draft, held.dtype, dtype)
            return _set(draft, key, replace(leaf, data=converted(held, dtype)))
        if hint is None or isinstance(hint, str) or dice.chance(0.1):
            return dice.choice(
                (
                    _forget(draft, key),
                    _set(draft, key, self.as_constant(leaf, held)),
                    _set(draft, key, Leaf(held, is_free=leaf.is_free)),
                    _set(draft, key, self.as_constant(leaf, _shaped(held, []))),
                    _retyped(draft, held.dtype, dice.choice(self.dtypes)),
                )
            )
        if isinstance(hint, list) and not all(isinstance(x, int | float) for x in hint):
            return _forget(draft, key)
        if not isinstance(hint, float) and dice.chance(0.5 if leaf.is_free else 0.15):
            shaped = _shaped(held, self.shape_from(held, hint))
            return _set(draft, key, replace(leaf, data=shaped, unknown=frozenset()))
        # Its dtype may not hold the hint.
        with suppress(OverflowError, TypeError, ValueError):
            return _set(draft, key, self.as_constant(leaf, self.filled(held, hint)))
        return _forget(draft, key)

    def shape_from(self, held: Tensor, hint: Any) -> list[int]:
        """A number is taken for a rank, or for a size."""
        dice, shape = self.dice, list(held.shape)
        if not isinstance(hint, int):
            return list(getattr(hint, "shape", hint))
        if 0 <= hint <= _MOST_RANK and (not shape or dice.chance(0.6)):
            more = [dice.choice((1, dice.size())) for _ in range(hint)]
            return [*more, *shape][len(shape) :]
        return self.blend(shape, hint) if shape else [hint]

    def filled(self, held: Tensor, hint: Any) -> Tensor:
        if isinstance(hint, Tensor | list):
            items = np.asarray(getattr(hint, "array", hint))
            return held.holding(items, items.shape)
        if held.array.size > 1 and self.dice.chance(0.3):
            return held.holding(self.blend(held.array.ravel().tolist(), hint))
        return held.holding(hint) if held.array.size else held.holding(hint, ())

    def as_constant(self, leaf: Leaf, held: Tensor) -> Leaf:
        forms = self.evaluator.constant_forms or [leaf.form]
        form = leaf.form if leaf.form in forms else self.dice.choice(forms)
        return Leaf(held, form, is_free=leaf.is_free)

    # At random

    def at_random(self, draft: Draft) -> Edit:
        dice, leaves = self.dice, list(_tensors(draft))
        move = dice.randrange(23) if leaves else 0
        if move < 7:
            keys = [
                key
                for key in draft.choices
                if key[1] != NODE and (key[1] != SAME_AS or dice.chance(0.2))
            ]
            if dice.chance(0.3):  # what is drawn later may have to suit what is new
                start = dice.randrange(len(keys))
                return _forget(draft, *keys[start : start + dice.randint(2, 6)])
            return _forget(draft, *dice.choices(keys, k=dice.choice((1, 1, 2, 3))))
        if move < 9:
            return _set(draft, SETTING, dice.choice(self.drawer.settings))
        key, leaf, held = dice.choice(leaves)
        if move < 13:
            return self.refilled(draft)
        if move < 15:
            return _retyped(draft, held.dtype, dice.choice(self.dtypes))
        if move < 16 and held.shape:
            return _resized(draft, dice.choice(held.shape), dice.randint(0, 5))
        if move < 17:
            dice.hides = True
            return _set(draft, key, self.evaluator.expose(leaf, dice))
        if move < 18:
            shape = dice.choice(
                ((1, *held.shape), dice.beside(held.shape), dice.shape())
            )
            return _set(draft, key, replace(leaf, data=_shaped(held, list(shape))))
        if move < 20:
            return self.nudged(draft)
        return self.tied(draft) if move < 22 else self.lengthened(draft)

    def lengthened(self, draft: Draft) -> Edit:
        """Make one axis of an input long, or just longer than a number in the rule."""
        dice = self.dice
        free = [each for each in _tensors(draft) if each[1].is_free and each[2].shape]
        if not free:
            return self.tied(draft)
        key, leaf, held = dice.choice(free)
        sizes = [int(abs(n)) + 1 for n in self.literals if 4 < abs(n) < MOST_ELEMENTS]
        shape = [1] * len(held.shape)
        shape[dice.randrange(len(shape))] = dice.choice((_LONG, *sizes, *sizes))
        contents = dice.contents(tuple(shape), held.dtype, "normal")
        return _set(draft, key, replace(leaf, data=contents))

    def near_a_number(self, draft: Draft) -> float:
        """One of the rule's or of the graph's, or its neighbour: conditions turn there."""
        dice = self.dice
        groups = [
            [*self.literals],
            *(x.array.real.ravel().tolist() for *_, x in _tensors(draft)),
        ]
        for key, made in draft.choices.items():
            if payload := self.payload(draft, key):
                groups.append(np.ravel(plain(payload, made)).tolist())
        group = dice.choice([each for each in groups if each] or [[0]])
        number = dice.choice(group)
        is_real = isinstance(number, int | float) and math.isfinite(number)
        return number + dice.choice((0, 0, 1, -1)) if is_real else 0

    def tied(self, draft: Draft) -> Edit:
        """Put such a number in each input."""

        def change(leaf: Leaf, held: Tensor) -> Tensor:
            if (
                leaf.is_free
                and held.array.size
                and leaf.form in self.evaluator.input_forms
            ):
                with suppress(OverflowError):
                    numbers = self.blend(
                        held.array.ravel().tolist(), self.near_a_number(draft)
                    )
                    return converted(
                        Tensor("", np.reshape(numbers, held.shape)), held.dtype
                    )
            return held

        return _each_tensor(draft, change)

    def refilled(self, draft: Draft) -> Edit:
        """Other contents for one leaf, and often for all the inputs."""
        dice, inputs = self.dice, self.evaluator.input_forms
        leaves = [leaf for _, leaf, _ in _tensors(draft) if leaf.is_free]
        chosen = dice.choice(
            [x for x in leaves if x.form in inputs] * 3 + leaves or [None]
        )
        share, is_huge = dice.choice((0, 1, 1)), dice.chance(dice.daring / 4)

        def change(leaf: Leaf, held: Tensor) -> Tensor:
            if not leaf.is_free:
                return held
            if is_huge and leaf.form in inputs:  # two such would overflow in any order
                style = "huge" if leaf is chosen else "normal"
                return dice.contents(held.shape, held.dtype, style)
            if leaf is chosen or (leaf.form in inputs and dice.chance(share)):
                return dice.contents(held.shape, held.dtype)
            return held

        return _each_tensor(draft, change)

    def nudged(self, draft: Draft) -> Edit:
        """Move one number a little, to find the edge of a condition."""
        dice = self.dice

        def moved(items: list[Any]) -> list[Any]:
            old = dice.choice(items)
            step = dice.choice((1, -1)) * 10 ** -dice.uniform(0, 7)
            new = old + (
                step * (old or 1) if type(old) is float else dice.choice((1, -1))
            )
            return self.blend(items, new) if dice.chance(0.3) else _one(items, old, new)

        constants = self.evaluator.constant_forms
        keys = [
            k for k, x, held in _tensors(draft) if x.form in constants or not x.is_free
        ]
        keys += (key for key in draft.choices if self.payload(draft, key))
        with suppress(IndexError, OverflowError, TypeError):  # it holds no numbers
            made = draft.choices[key := dice.choice(keys)]
            if payload := self.payload(draft, key):
                old = plain(payload, made)
                held = declared(payload, moved(old if isinstance(old, list) else [old]))
                return _forget(draft, key) if held is None else _set(draft, key, held)
            items = moved(made.data.array.ravel().tolist())
            return _set(draft, key, replace(made, data=made.data.holding(items)))
        return _forget(draft, SETTING)

    # Towards simplicity

    def simpler(self, draft: Draft) -> Iterator[Edit]:
        yield _set(draft, SETTING, self.drawer.settings[0])
        leaves = list(_tensors(draft))
        for dtype in dict.fromkeys(held.dtype for *_, held in leaves):
            yield _retyped(draft, dtype, "float32")
        for size in sorted({n for *_, held in leaves for n in held.shape}):
            yield from (_resized(draft, size, new) for new in (1, 2) if new != size)
        for key, made in draft.choices.items():
            if (usual := self.default(draft, key, made)) != made:
                yield _set(draft, key, usual)
        for key, leaf, held in leaves:
            yield _set(draft, key, Leaf(held, is_free=leaf.is_free))
            for smaller in _smaller(held):
                yield _set(draft, key, replace(leaf, data=smaller))

    def default(self, draft: Draft, key: Key, made: Any) -> Any:
        if self.payload(draft, key):
            node = draft.choices[key[0], NODE]
            return self.evaluator.host.forms[node.op].defaults.get(key[1], made)
        return None if key[1] == SAME_AS else False if made is True else made

    def complexity(self, draft: Draft) -> tuple[int, int, int]:
        leaves = list(_tensors(draft))
        oddities = draft.graph.setting != self.drawer.settings[0]
        oddities += sum(
            self.default(draft, k, x) != x for k, x in draft.choices.items()
        )
        for _, leaf, held in leaves:
            oddities += (leaf.form != INPUT) + len(leaf.unknown) + (0 in held.shape)
            oddities += leaf.is_free and held.dtype != "float32"
        size = sum(held.array.size + held.array.ndim for *_, held in leaves)
        return oddities, size, sum(len(str(held.array.tolist())) for *_, held in leaves)


def _one(items: list[Any], old: Any, new: Any) -> list[Any]:
    at = items.index(old)
    return [*items[:at], new, *items[at + 1 :]]


def _smaller(held: Tensor) -> Iterator[Tensor]:
    array = held.array
    for axis, size in enumerate(held.shape):
        for kept in (0, size - 1, [0], range(size - 1), range(1, size)) if size else ():
            yield Tensor(held.dtype, np.asarray(array.take(kept, axis)))
    if array.dtype.kind in "fiu" and array.size:
        yield held.holding(np.arange(1, array.size + 1))
        yield from (held.holding(number) for number in (0, 1))
        yield from (held.holding(np.round(array, digits)) for digits in (0, 1))
        for at in range(min(array.size, 8)):
            yield held.holding(np.where(np.arange(array.size) == at, 1, array.ravel()))
