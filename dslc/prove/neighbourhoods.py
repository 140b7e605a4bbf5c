"""Which other rules a search depends on, so that an edit repeats only those near it."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from functools import cache

from dslc.model.declarations import OpDecl
from dslc.model.rules import Rule
from dslc.model.targets import PassModel
from dslc.prove.cache import Cache
from dslc.prove.compiled import index_of
from dslc.prove.cycles import LONGEST, Cycle, cycles_of
from dslc.prove.fingerprints import code_digest, digest
from dslc.prove.sketches import builds_of


class Neighbourhoods:
    def __init__(self, rules: PassModel, fingerprint: Callable[[Rule], str]) -> None:
        self._rules, self._fingerprint = rules, fingerprint
        self._by_root = index_of(rules).by_root
        self._matched = {
            r: frozenset(n.op for n in r.pattern.walk()) for r in rules.rules
        }
        self._built = {r: frozenset(b.op for b in builds_of(r)) for r in rules.rules}
        self._group = cache(self._digest_group)
        self._near = cache(self._digest_near)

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
        ops = (op for r in cycle.rules for op in self._matched[r] | self._built[r])
        own = map(self._fingerprint, cycle.rules)
        return digest(repr(cycle.sites), *own, *sorted(set(map(self._group, ops))))

    def _digest_group(self, op: OpDecl) -> str:
        return digest(*map(self._fingerprint, self._by_root.get(op, ())))

    def _digest_near(self, op: OpDecl, steps: int) -> str:
        """Digest the rules that may fire within `steps`, starting on a value of `op`."""
        groups = self._by_root.get(op, ()) if steps > 1 else ()
        built = {each for rule in groups for each in self._built[rule]}
        return digest(self._group(op), *sorted(self._near(b, steps - 1) for b in built))

    def cycles(self, stored: Cache | None) -> list[Cycle]:
        """List the pass's cycles. Only where `stored` has no answer are they sought."""
        code = code_digest("neighbourhoods")
        keys = {
            rule: digest(
                code,
                self._fingerprint(rule),
                rule.match_text,
                *sorted(self._near(op, LONGEST - 1) for op in built),
            )
            for rule, built in self._built.items()
            if not built.isdisjoint(self._by_root)
        }
        known = stored.read(keys.values()) if stored else {}
        found = {
            key: self._encode(cycles_of(self._rules).through(rule))
            for rule, key in keys.items()
            if key not in known
        }
        if stored:
            stored.write(found)
        known |= found
        rules = {self._fingerprint(rule): rule for rule in self._rules.rules[::-1]}
        return [
            Cycle(tuple(rules[name] for name in names), tuple(map(tuple, sites)))
            for key in dict.fromkeys(keys.values())
            for names, sites in json.loads(known[key])
        ]

    def _encode(self, cycles: Iterable[Cycle]) -> str:
        return json.dumps(
            [(list(map(self._fingerprint, c.rules)), c.sites) for c in cycles]
        )
