"""Which other rules a search depends on, so that an edit repeats only those near it."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path

from dslc.cache import Cache, code_digest, digest
from dslc.match.index import index_of
from dslc.model.declarations import OpDecl
from dslc.model.rules import Rule
from dslc.model.structural import STRUCTURAL
from dslc.model.targets import PassModel
from dslc.verify.loops.cycles import Cycle, cycles_of

_INPUTS = {STRUCTURAL["Arg"], STRUCTURAL["InitMem"]}


class RelatedRules:
    def __init__(self, rules: PassModel, key_of: Callable[[Rule], str]) -> None:
        self._rules, self._key_of = rules, key_of
        self._by_root = index_of(rules).by_root
        self._matched = {
            r: frozenset(n.op for n in r.pattern.walk()) for r in rules.rules
        }
        self._group = cache(self._digest_group)
        self._asks_for_ops = cache(lambda rule: rule.uses("property", "Op"))

    def earlier(self, rule: Rule) -> list[Rule]:
        """The rules above this one that ask for no op that it does not."""
        group, matched = self._by_root[rule.pattern.op], self._matched
        return [r for r in group[: group.index(rule)] if matched[r] <= matched[rule]]

    def rivals(self, rule: Rule) -> list[Rule]:
        """The rules above this one that may match its firing inputs."""
        group, matched = self._by_root[rule.pattern.op], self._matched
        above, ops = group[: group.index(rule)], matched[rule] | _INPUTS
        near = [r for r in above if matched[r] <= ops]
        # An operand whose op is asked about may be given any op.
        return above if any(map(self._asks_for_ops, [rule, *near])) else near

    def below(self, rule: Rule) -> list[Rule]:
        """The rules that may match an operand of this one's pattern, as it is written."""
        matched, own = self._matched, self._matched[rule]
        inner = dict.fromkeys(node.op for node in list(rule.pattern.walk())[1:])
        return [
            r for op in inner for r in self._by_root.get(op, ()) if matched[r] <= own
        ]

    def around(self, cycle: Cycle) -> str:
        """Digest a cycle, with the rules that may come between its steps."""
        ops = {op for rule in cycle.rules for op in self._matched[rule]}
        ops |= {build.op for rule in cycle.rules for build in rule.builds()}
        own = map(self._key_of, cycle.rules)
        return digest(repr(cycle.sites), *own, *sorted(set(map(self._group, ops))))

    def _digest_group(self, op: OpDecl) -> str:
        return digest(*map(self._key_of, self._by_root.get(op, ())))

    def cycles(self, stored: Cache | None) -> list[Cycle]:
        """List the pass's cycles.

        A cycle depends on its own rules alone. So those that `stored` remembers from the
        last run stand while their rules do, and any other has a rule that is new.
        """
        if not (rules := self._rules.rules):
            return []
        names = {r: self._key_of(r)[:16] for r in rules}
        named = {name: rule for rule, name in reversed(names.items())}
        place = Path(rules[0].origin.source.name).absolute()
        key = digest("cycles", code_digest(), self._rules.name, str(place))
        text = stored.read([key]).get(key) if stored else None
        searched, remembered = json.loads(text) if text else ([], [])

        found = {
            (tuple(members), tuple(map(tuple, sites)))
            for members, sites in remembered
            if named.keys() >= set(members)
        }
        if new := {named[name] for name in named.keys() - set(searched)}:
            search = cycles_of(self._rules)
            for rule in named.values():
                for members, sites in search.through(rule, new):
                    found.add((tuple(names[member] for member in members), sites))
        listed = sorted(found)
        if stored and named.keys() != set(searched):
            stored.write({key: json.dumps([list(named), listed])})
        return [
            Cycle(tuple(map(named.__getitem__, each)), sites) for each, sites in listed
        ]
