"""Tests one rule, and says what that shows."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product
from typing import Any, cast

import numpy as np

from dslc.diagnostics import count
from dslc.hosts.editor import Matcher
from dslc.hosts.evaluation.dice import Dice
from dslc.hosts.evaluation.evaluator import Evaluator
from dslc.model.rules import Rule
from dslc.model.targets import PassModel
from dslc.project.live import LiveTarget
from dslc.verify.testing.conditions import Conditions
from dslc.verify.testing.drawing import Drawer
from dslc.verify.testing.isolation import Watch, isolated
from dslc.verify.testing.report import example
from dslc.verify.testing.search import LEAST_FIRINGS, Search
from dslc.verify.testing.trials import Trials
from dslc.verify.verdicts import Outcome

_SEED = 0
_MOST_CONFIGS = 64


def outcomes_of_testing(
    live: LiveTarget, evaluator: Evaluator, rules: PassModel, rule: Rule, effort: int
) -> list[Outcome]:
    """The verdict, and then any warning."""
    (matcher,) = live.compile(replace(rules, rules=(rule,))).rewriters.values()
    conditions, configs = Conditions(rule, live, evaluator.host), _configs(live, rule)
    dice, root = Dice(_SEED), rule.pattern.op.name
    drawer = Drawer(rule, live.model.scope.ops, evaluator, dice)
    trials = Trials(evaluator, root, cast(Matcher, matcher), dice)

    def judge(watch: Watch) -> list[Outcome]:
        search = Search(drawer, conditions, trials, configs, watch)
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            if found := search.run(effort):
                lines = example(rule, live.model.scope.constants, evaluator.host, found)
                return [Outcome("refuted", found.firing.fault, lines)]
        if doubt := _too_few(search) or _unvaried(search, rule):
            return [Outcome("unknown", doubt)]
        reason = f"{len(search.fired):,} varied firings agreed in {evaluator.name}"
        notes = (Outcome("proved", text) for text in _warnings(search, evaluator.name))
        return [Outcome("tested", reason), *notes]

    crashes = Outcome("unknown", f"{evaluator.name} kept crashing on its graphs")
    return isolated(judge) or [crashes]


def _warnings(search: Search, runtime: str) -> Iterator[str]:
    if gaps := ", ".join(sorted(search.gaps)):
        yield f"{runtime} runs the match, but has no kernel for {gaps}"
    if crashes := len(search.watch.fatal):
        yield f"{runtime} crashed or hung on {count(crashes, 'graph')}, which went untested"


def _configs(live: LiveTarget, rule: Rule) -> list[Any]:
    options = live.model.scope.options if rule.uses("option") else {}
    every = product(*([each.value for each in o.values] for o in options.values()))
    return [
        live.target(**dict(zip(options, values, strict=True))).config
        for values in islice(every, _MOST_CONFIGS)
    ]


def _too_few(search: Search) -> str:
    if (firings := len(search.fired)) >= LEAST_FIRINGS:
        return ""
    if not search.drawn:
        return "no valid graph was found that its pattern matches"
    doubt = f"it fired on {firings} varied graphs, and a test needs {LEAST_FIRINGS}"
    for text, _ in search.obstacles.most_common(1):
        doubt += f"; the search most often stuck at `{text}`"
    return doubt


def _unvaried(search: Search, rule: Rule) -> str:
    """An attribute that the rule ignores may be just where it goes wrong."""
    mentioned = search.conditions.mentioned
    ops = {node.name: node.op for node in rule.pattern.walk() if node.op.target}
    for (node, name), values in search.attributes.items():
        is_known = (node, name) in mentioned or name in search.drawer.evaluator.fixed
        if len(values) < 2 and node in ops and not is_known:
            return f"only one valid value was found for `{name}` of `{ops[node]}`; give it in the pattern"
    return ""
