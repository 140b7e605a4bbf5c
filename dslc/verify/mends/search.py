"""Finds the mends of one rule: an edit of its result first, and then a condition."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from time import process_time

from dslc.diagnostics import Source
from dslc.model.rules import Build, Result, Rule
from dslc.model.targets import PassModel, TargetModel
from dslc.prove.proofs import Failure
from dslc.syntax.alternation import expand
from dslc.syntax.format.formatter import format_item, format_source
from dslc.verify.mends import conditions
from dslc.verify.mends.edits import Editor
from dslc.verify.mends.judge import Draft, Judge

MOST = 3
# Shares of the time: for edits before conditions get their turn, and for more mends than one.
_FOR_EDITS, _FOR_MORE = 0.5, 0.12


def mends(
    target: TargetModel, rules: PassModel, rule: Rule, seconds: float
) -> Iterator[str]:
    """Yield whole rules, best first. No step is begun after `seconds` of CPU time."""
    found = islice(_Search(Judge(target, rules, rule), seconds).run(rule), MOST)
    return (_laid_out(text, rule.origin.text) for text in found)


def common_mends(
    places: Sequence[tuple[TargetModel, PassModel, Rule]], seconds: float
) -> Iterator[str]:
    """As `mends`, for a rule that may stand in several passes."""
    if len(places) == 1:
        return mends(*places[0], seconds)
    judges = {place: Judge(*place) for place in places}
    wrong = (place for place in places if judges[place].prove(place[2]) is not True)
    del judges[first := next(wrong, places[0])]
    found = mends(*first, seconds)
    return (text for text in found if all(j.accepts(text) for j in judges.values()))


def _laid_out(mend: str, original: str) -> str:
    """Break lines as `fmt` does, unless the author has a layout of their own."""
    new, old = (format_source(Source.of("", t)).rstrip() for t in (mend, original))
    if "\n" in original:
        return new if old == original else mend
    # On one line, it keeps the padding that aligns it with its neighbours.
    return new if "\n" in new and "\n" not in old else mend


class _Search:
    def __init__(self, judge: Judge, seconds: float) -> None:
        self.judge, self.seconds, self.start = judge, seconds, process_time()
        self.found = 0
        self.seen: set[object] = set()
        self.hard: list[Draft] = []  # neither proved nor refuted at a glance
        self.screens = True  # unless a glance missed the fault of the rule itself

    def has_time(self, share: float = 1) -> bool:
        share = min(share, _FOR_MORE) if self.found else share
        return process_time() - self.start < share * self.seconds

    def run(self, refuted: Rule) -> Iterator[str]:
        judge = self.judge
        family = expand(refuted.origin.parse())
        text = (
            format_item(family[refuted.alternative])
            if family[1:]
            else refuted.origin.text
        )
        if not (original := judge.draft(text)):
            return
        others = (rule for rule in judge.rules.rules if rule is not refuted)
        usual = {build.op.name for rule in others for build in rule.builds()}
        editor, failure = Editor(judge.scope, text, usual), judge.screen(original.rule)
        self.seen.add(_essence(original.rule))
        self.screens = isinstance(failure, Failure)
        slips = editor.slips()
        yield from self.tried(slips, _FOR_EDITS)
        # Where a slip explains it, a condition would only fence off the inputs that show it.
        if self.found or not judge.scope.dialect.runs_here:
            return
        yield from self.tried(editor.masks())
        if isinstance(failure, Failure):
            guesses = conditions.on_payloads(
                judge, editor, original.rule, failure, self.has_time
            )
            yield from islice(self.offered(guesses), 1)
        for more in slips, editor.wrappings(), conditions.on_operands(judge, editor):
            if not self.found:
                yield from self.tried(more)
        hard = (d for d in self.hard[1:] if not self.found and self.has_time())
        yield from self.offered(d for d in hard if judge.prove(d.rule) is True)

    def tried(self, texts: Iterable[str], share: float = 1) -> Iterator[str]:
        judge = self.judge
        for text in texts:
            draft = judge.draft(text)
            if draft and (essence := _essence(draft.rule)) not in self.seen:
                self.seen.add(essence)
                verdict = judge.screen(draft.rule) if self.screens else True
                if verdict is False:
                    self.hard.append(draft)
                    # The first is likely right. Any others wait for the end.
                    verdict = len(self.hard) == 1
                if verdict is True and judge.prove(draft.rule) is True:
                    yield from self.offered([draft])
            if not self.has_time(share):
                return

    def offered(self, proved: Iterable[Draft]) -> Iterator[str]:
        for draft in proved:
            if self.judge.fits_its_pass(draft.rule):
                self.found += 1
                yield draft.text


def _essence(rule: Rule) -> object:
    """What is equal for two rules that differ only in the order of commutative operands."""

    def of(result: Result) -> object:
        if not isinstance(result, Build):
            return result
        args = tuple(map(of, result.args))
        operands = (frozenset(args[:2]), args[2:]) if result.op.commutative else args
        return result.op, result.type, result.auxint, result.aux, operands

    return rule.cond_text, rule.swaps_successors, of(rule.result)
