"""Writes a fragment and its cheaper form as the most general rule that can be proved."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice, product, repeat
from math import prod

from dslc.diagnostics import Source
from dslc.model.declarations import OpDecl, Slot
from dslc.model.rules import Rule
from dslc.model.targets import PassModel, TargetModel
from dslc.model.types import ExprType, IntType, RecordType
from dslc.prove.proofs import Failure
from dslc.ssa.kinds import Kind
from dslc.ssa.types import Type
from dslc.syntax.items import Item
from dslc.tools.suggest.budget import Budget
from dslc.tools.suggest.constants import Constant, Named, payload_names
from dslc.tools.suggest.enumeration import Form, Found
from dslc.tools.suggest.fragments import Fragment, leaves_of
from dslc.tools.suggest.instructions import Instruction, attributes_of, spelled
from dslc.verify.mends import conditions
from dslc.verify.mends.edits import Editor
from dslc.verify.mends.judge import Draft, Judge

_NAME = r"(?<![\w.])[a-uw-z]\b"  # of a payload or a leaf
_LEAVES = "xyzw"
_WIDTHS = "8", "16", "32", "64"
_MOST_SPELLINGS, _MOST_INFERENCES, _MOST_GUESSES = 6, 2, 5
_NEW_ITEM = Item(Source("suggested.rules", ""), 0, 1, "")
# In seconds. A proof is charged for each width.
_A_SCREENING, _A_PROOF, _A_HARD_PROOF, _DEAREST_PROOF = 0.025, 0.007, 0.6, 6
_AN_INFERENCE = 0.5
_SLOWNESS = 8


def judge_for(target: TargetModel, rules: PassModel) -> Judge:
    """A judge of rules that are added at the end of a pass."""
    return Judge(target, rules, _NEW_ITEM)


class _MeteredJudge(Judge):
    """Charges for its work, and begins no proof that would take too long."""

    budget: Budget
    is_slow = False  # whether the rules at hand multiply or divide

    def screen(self, rule: Rule) -> Failure | bool:
        return self.budget.spend(self._price(_A_SCREENING)) and super().screen(rule)

    def prove(self, rule: Rule) -> Failure | bool:
        widths = prod(len(width.choices) for width in rule.widths)
        price = widths * self._price(_A_PROOF)
        return (
            price <= _DEAREST_PROOF and self.budget.spend(price) and super().prove(rule)
        )

    def _price(self, usual: float) -> float:
        return usual * (_SLOWNESS if self.is_slow else 1)


class Generaliser:
    def __init__(self, target: TargetModel, budget: Budget) -> None:
        self.target, self.budget = target, budget
        self.judge = _MeteredJudge(target, PassModel("", ()), _NEW_ITEM)
        self.judge.budget = budget

    def rules(self, fragment: Fragment, found: Found) -> Iterator[Draft]:
        """Yield proved rules, the most general first. A condition may leave the fragment out."""
        writer = _Writer(self.target, fragment, found)
        self.judge.is_slow = any(part.instruction.is_slow for part in fragment.shape)
        exact = self.judge.draft(writer.text(set(), None, True))
        if not exact or self._judged(exact) is not True:
            return
        ways = [self._wider(writer, exact, False)]
        if writer.widths:
            ways.append(self._wider(writer, exact, True))
        for draft in chain(*ways, [exact]):
            yield self.judge.draft(_without_unused(draft.text)) or draft

    def _wider(self, writer: _Writer, exact: Draft, is_pinned: bool) -> Iterator[Draft]:
        named = [each for part in writer.names for each in part]
        numbers = {n.name: n.value for n in named if isinstance(n.type, IntType)}
        every = {each.name for each in named}
        unusual = {name for name in every if abs(numbers.get(name, 2)) > 1}
        tried = {exact.text}
        refuted: list[tuple[Draft, Failure]] = []
        # Equal payloads may have to be so, which one name says best.
        firsts = {(n.type, n.value): n.name for n in reversed(named)}
        shared = {n.name: firsts[n.type, n.value] for n in named}
        for free, names in product(
            (every, unusual, unusual & numbers.keys()), ({}, shared)
        ):
            ways = product(*(constant.spellings for constant in writer.constants))
            for spellings in islice(ways, _MOST_SPELLINGS):
                text = _renamed(writer.text(free, spellings, is_pinned), names)
                if text in tried or not (draft := self.judge.draft(text)):
                    continue
                tried.add(text)
                if (verdict := self._judged(draft)) is True:
                    yield draft
                elif isinstance(verdict, Failure):
                    refuted.append((draft, verdict))
        known = {n.name: n.value for n in named if isinstance(n.type, RecordType)}
        known |= {name: [value] for name, value in numbers.items()}
        for draft, failure in refuted[:_MOST_INFERENCES]:
            if not self.budget.spend(_AN_INFERENCE):
                return
            editor = Editor(self.target.scope, draft.text)
            goes_on = chain([True] * _MOST_GUESSES, repeat(False)).__next__
            inferred = conditions.on_payloads(
                self.judge, editor, draft.rule, failure, goes_on, known
            )
            yield from islice(inferred, 1)
        text = writer.text(set(), None, is_pinned)
        if text not in tried and (draft := self.judge.draft(text)):
            yield from [draft] * (self._judged(draft) is True)

    def family(
        self, draft: Draft, fits: Callable[[Rule], bool]
    ) -> tuple[str, list[Rule]]:
        """Extend a rule to the other widths that its ops come in, where it holds there too."""
        ops = " ".join(part.op.name for part in draft.rule.parts())
        width = next((w for w in re.findall(r"\d+", ops) if w in _WIDTHS), None)
        # The width in `Const32` and `int32`, but not the second one in `Lsh64x64`.
        place = re.compile(rf"(?<=[A-Za-z])(?<!\dx)(?<!\dUx)(?<!\b0x){width}(?!\d)")
        members = {}
        for other in _WIDTHS if width else ():
            member = (
                draft
                if other == width
                else self.judge.draft(place.sub(other, draft.text))
            )
            if member and (
                member is draft or (self._judged(member) is True and fits(member.rule))
            ):
                members[other] = member.rule
        if len(members) < 2:
            return draft.text, [draft.rule]
        text = place.sub("$1", draft.text).replace("$1", f"$({'|'.join(members)})", 1)
        return re.sub(r"^(\(\w+)\$", r"\1", text), list(members.values())

    def _judged(self, draft: Draft) -> Failure | bool:
        verdict = self.judge.screen(draft.rule)
        if verdict is False and not self.judge.is_slow:
            verdict = self.budget.spend(_A_HARD_PROOF)
        return self.judge.prove(draft.rule) if verdict is True else verdict


class _Writer:
    def __init__(self, target: TargetModel, fragment: Fragment, found: Found) -> None:
        self.scope, self.fragment, self.found = target.scope, fragment, found
        self.names = payload_names(fragment)
        self.root = fragment.shape[-1].instruction
        forms = list(_forms(found.form))
        self.constants = [
            c for form in forms if isinstance(form, Form) for c in form.payloads
        ]
        self.declared = [
            p
            for form in forms
            if isinstance(form, Form)
            for p in form.instruction.payloads
        ]
        uses = Counter(o for part in fragment.shape for o in part.operands)
        # A form of several ops pays only if enough of the match dies.
        guarded = [
            at
            for at, part in enumerate(fragment.shape[:-1])
            if fragment.dies[at] and part.operands
        ]
        self.guards = (
            {at: uses[at] for at in guarded[::-1][: found.cost]}
            if found.cost > 1
            else {}
        )
        kept = {form for form in forms if isinstance(form, int)}
        labelled = (
            at
            for at in range(len(fragment.shape))
            if uses[at] > 1 or at in kept or at in self.guards
        )
        self.labels = {at: f"v{n + 1}" for n, at in enumerate(labelled)}
        self.labels |= {~at: name for at, name in enumerate(_LEAVES)}
        # A name for a value of each open width, the root last.
        self.widths: dict[Kind, tuple[str, int]] = {}
        if any(part.instruction.op.is_generic for part in fragment.shape):
            slots = *leaves_of(fragment.shape), self.root.result
            names = *_LEAVES[: len(slots) - 1], "v"
            for name, slot in zip(names, slots, strict=True):
                if isinstance(slot.type, IntType):
                    self.widths.setdefault(slot.kind, (name, slot.type.bits))

    def text(
        self, free: set[str], spellings: tuple[str, ...] | None, is_pinned: bool
    ) -> str:
        """The payloads in `free` are variables; the others, and pinned widths, are as they were."""
        fixed = {n.name: n for part in self.names for n in part if n.name not in free}
        texts = (
            self._spelled(
                payload.type, constant, spellings[at] if spellings else None, fixed
            )
            for at, (payload, constant) in enumerate(
                zip(self.declared, self.constants, strict=True)
            )
        )
        pattern = self._pattern(len(self.fragment.shape) - 1, free, set())
        result = self._result(self.found.form, texts, is_root=True)
        if self.root.op.is_block:
            pattern = f"{pattern[:-1]} yes no)"
            result = f"{result[:-1]} {'no yes' if self.found.swaps else 'yes no'})"
        guards = "".join(
            f" && {self.labels[at]}.Uses == {n}"
            for at, n in sorted(self.guards.items())
        )
        for name, bits in self.widths.values() if is_pinned else ():
            guards += f" && width({name}) == {bits}" * (bits > 1)
        return f"{pattern}{guards} => {result}"

    def _spelled(
        self,
        of: ExprType,
        constant: Constant,
        text: str | None,
        fixed: dict[str, Named],
    ) -> str:
        words = set(re.findall(_NAME, text or ""))
        if not text or (words and words <= fixed.keys()):
            return spelled(of, constant.value)
        for name in words & fixed.keys():
            literal = spelled(fixed[name].type, fixed[name].value)
            text = re.sub(
                rf"(?<![\w.]){name}\b",
                f"({literal})" if literal[0] == "-" else literal,
                text,
            )
        return text

    def _pattern(self, at: int, free: set[str], written: set[int]) -> str:
        if at < 0 or at in written:
            return self.labels[at]
        written.add(at)
        instruction, operands = self.fragment.shape[at]
        payloads = (
            n.name if n.name in free else spelled(n.type, n.value)
            for n in self.names[at]
        )
        words = [
            *_bracketed(instruction, payloads),
            *(self._pattern(o, free, written) for o in operands),
        ]
        label = f"{self.labels[at]}:" if at in self.labels else ""
        return f"{label}({' '.join([instruction.op.name, *words])})"

    def _result(
        self, form: Form | int, texts: Iterator[str], is_root: bool = False
    ) -> str:
        if isinstance(form, int):
            return self.labels[form]
        op = form.instruction.op
        words = (
            []
            if is_root or op.default_type or _is_inferred(op)
            else [f"<{self._type(form.instruction.result)}>"]
        )
        words += _bracketed(form.instruction, texts)
        operands = [self._result(operand, texts) for operand in form.operands]
        if (
            op.commutative
            and isinstance(first := form.operands[0], Form)
            and not first.operands
        ):
            operands[:2] = operands[1::-1]  # a constant goes to the right
        words += operands
        return f"({' '.join([op.name, *words])})"

    def _type(self, slot: Slot) -> str:
        """The root's type if it will do. In a register, only the widest keeps every bit."""
        if slot.kind == self.root.result.kind and not slot.kind.register:
            return "v.Type"
        if slot.kind in self.widths:
            return f"{self.widths[slot.kind][0]}.Type"
        known = {
            name: getattr(c, "value", None) for name, c in self.scope.constants.items()
        }
        held = {
            name: t
            for name, t in known.items()
            if isinstance(t, Type) and slot.kind.holds(t)
        }
        return max(
            held,
            key=lambda name: (held[name].size, held[name].name == slot.type.name),
            default="v.Type",
        )


def _is_inferred(op: OpDecl) -> bool:
    """Whether it has any width, which is not a conversion's to choose."""
    return op.is_generic and all(len(each.variables) < 2 for each in op.instances)


def _bracketed(instruction: Instruction, texts: Iterator[str]) -> list[str]:
    op = instruction.op
    plain = [
        next(texts).join(b)
        for b, payload in (("[]", op.auxint), ("{}", op.aux))
        if payload and not payload.named
    ]
    named = ", ".join(f"{name}: {next(texts)}" for name in attributes_of(op))
    return plain + [f"{{{named}}}"] * bool(named)


def _forms(form: Form | int) -> Iterator[Form | int]:
    yield form
    for operand in form.operands if isinstance(form, Form) else ():
        yield from _forms(operand)


def _renamed(text: str, names: dict[str, str]) -> str:
    return re.sub(_NAME, lambda found: names.get(found[0], found[0]), text)


def _without_unused(text: str) -> str:
    """Leave out a payload that nothing reads, and write `_` for such an operand."""
    for name, count in Counter(re.findall(_NAME, text)).items():
        if count == 1:
            text = re.sub(rf"(?<![\w.]){name}\b", "_", text)
    return re.sub(r" \[_]| {(\w+: )?_}", "", text)
