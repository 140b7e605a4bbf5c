"""Which other rules a search depends on, so that an edit repeats only those near it."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path

from dslc.model.declarations import OpDecl
from dslc.model.rules import Rule
from dslc.model.targets import PassModel
from dslc.prove.cache import Cache
from dslc.prove.compiled import index_of
from dslc.prove.cycles import Cycle, cycles_of
from dslc.prove.fingerprints import code_digest, digest


class Neighbourhoods:
    def __init__(self, rules: PassModel, fingerprint: Callable[[Rule], str]) -> None:
        self._rules, self._fingerprint = rules, fingerprint
        self._by_root = index_of(rules).by_root
        self._matched = {
            r: frozenset(n.op for n in r.pattern.walk()) for r in rules.rules
        }
        self._group = cache(self._digest_group)

    def earlier(self, rule: Rule) -> list[Rule]:
        """The rules above this one that ask for no op that it does not."""
        group, matched = self._by_root[rule.pattern.op], self._matched
        return [r for r in group[: group.index(rule)] if matched[r] <= matched[rule]]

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
        own = map(self._fingerprint, cycle.rules)
        return digest(repr(cycle.sites), *own, *sorted(set(map(self._group, ops))))

    def _digest_group(self, op: OpDecl) -> str:
        return digest(*map(self._fingerprint, self._by_root.get(op, ())))

    def cycles(self, stored: Cache | None) -> list[Cycle]:
        """List the pass's cycles.

        A cycle depends on its own rules alone. So those that `stored` remembers from the
        last run stand while their rules do, and any other has a rule that is new.
        """
        if not (rules := self._rules.rules):
            return []
        names = {r: digest(self._fingerprint(r), r.match_text)[:16] for r in rules}
        named = {name: rule for rule, name in reversed(names.items())}
        place = Path(rules[0].origin.source.name).absolute()
        key = digest(code_digest("neighbourhoods"), self._rules.name, str(place))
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
