"""Each bundled rule and fact fires in the committed generated code."""

from functools import partial

import pytest

import dslc
from dslc.emit.names import helper_name
from dslc.match.index import index_of
from dslc.match.reference import first_match
from dslc.project.analysis import bundled
from dslc.project.project import Project
from dslc.verify import firing
from dslc.verify.counterexample.concrete import live_target
from dslc.verify.inputs.unfolding import facts_of
from tests.support import model_of
from tests.verify import surroundings

PATIENT = 4
TARGETS = Project.bundled().targets
# `verify` passes a rule of onnx only once it has fired a hundred times.
PASSES = [
    (name, each)
    for name, config in TARGETS.items()
    for each in config.passes
    if config.host != "onnx"
]
ON_HOSTS = [(name, each) for name, each in PASSES if TARGETS[name].host]


def committed(name, example):
    """The same function, over the ops of the committed code."""
    target = dslc.load_target(name, **example.target.options)
    function = target.parse(str(example.function))
    old = [*example.function.values(), *example.function.blocks]
    root = [*function.values(), *function.blocks][old.index(example.root)]
    return example._replace(target=target, function=function, root=root)


def fires(model, rules, rule, rewriters, move=lambda example: example):
    earlier = [ordering.rule for ordering in index_of(rules).before(rule)]
    for example in map(move, firing.inputs(model, index_of(rules), rule, PATIENT)):
        trial = firing.Trial(model, rule, earlier, example)
        if fired := trial.run(rewriters[example.root.op]):
            assert not fired.fault, (rule.text, fired)
            return True
    return False


@pytest.mark.parametrize(("name", "pass_name"), ON_HOSTS)
def test_every_rule_fires_on_its_host(name, pass_name):
    """A host's committed code cannot run on our functions, so this compiles the rules anew."""
    model = bundled(name)
    rules = model.passes[pass_name]
    for rule in rules.rules:
        fired = firing.fire(model, rules, rule, PATIENT)
        # The search builds no operands for these. test_canonicaliser.py fires them.
        excused = "narrowsFreely" in rule.text
        assert not fired.fault if fired else excused, (rule.text, fired)


@pytest.mark.parametrize(
    ("name", "pass_name"), [each for each in PASSES if each not in ON_HOSTS]
)
def test_every_rule_fires(name, pass_name):
    model, target, seen = bundled(name), dslc.load_target(name), set()
    for function in surroundings.functions(name):
        target.optimize(function, [pass_name], on_rule=lambda each: seen.add(each.rule))
    rules, move = model.passes[pass_name], partial(committed, name)
    rewriters = target.definition.rules(pass_name).rewriters
    silent = [
        f"{rule.place}: {rule.text}"
        for rule in rules.rules
        if rule.text not in seen and not fires(model, rules, rule, rewriters, move)
    ]
    assert not silent, "\n".join([surroundings.__doc__, *silent])


def test_a_rule_that_never_fires_is_noticed():
    model = model_of(
        "",
        "(Neg8 (Const8 [c])) && c*c != 2 => (Const8 [-c])\n(Neg8 x:(Const8 [0])) => x",
        extends="generic",
    )
    rules = model.passes["rules"]
    rewriters = live_target(model).compile(rules).rewriters
    assert [fires(model, rules, rule, rewriters) for rule in rules.rules] == [
        True,
        False,
    ]


def answers(model, helper, fact):
    """Whether the committed property gives what this fact says, where it is the first."""
    index = facts_of(model, helper)
    for example in firing.inputs(model, index, fact, PATIENT):
        live, config = live_target(model), example.target.config
        evaluate = partial(live.evaluate, config=config)
        found = first_match(index.by_root[fact.pattern.op], example.root, evaluate)
        if found and found.rule is fact:
            moved = example if model.host else committed(model.name, example)
            generated = moved.target.definition.modules("ops")[
                helper_name(helper.symbol)
            ]
            answer = generated(moved.root, *[config] * ("option" in helper.traits))
            # Values print as their numbers, which the two functions share.
            assert repr(answer) == repr(
                evaluate(fact.result, found.bindings)
            ), fact.text
            return True
    return False


@pytest.mark.parametrize("name", TARGETS)
def test_every_fact_fires(name):
    model = bundled(name)
    silent = [
        f"{fact.place}: {fact.text}"
        for property_name, facts in model.facts.items()
        for fact in facts
        if not answers(model, model.scope.helpers[property_name][0], fact)
    ]
    assert not silent, "\n".join(silent)
