"""Runs one seed of the rules of the family `arith`, fired on xDSL's modules."""

from dataclasses import replace
from functools import partial

from xdsl.context import Context
from xdsl.dialects import arith, builtin, cf, func, scf, test
from xdsl.parser import Parser
from xdsl.pattern_rewriter import PatternRewriteWalker
from xdsl.utils.exceptions import VerifyException

import dslc
from dslc.hosts.xdsl.passes import rewrite_pattern
from tests.hosts.xdsl_links import check_uses
from tests.rule_fuzz.arith import campaign, laws, refinement
from tests.rule_fuzz.arith.functions import draw_trial
from tests.rule_fuzz.judge import RULE, Loops, Verdict, count_firing
from tests.rule_fuzz.xdsl_host import modules
from tests.rule_fuzz.xdsl_host.dialect import OPERATIONS
from tests.rule_fuzz.xdsl_host.reading import is_vector, read

# xDSL has no type for a bigint or a record.
LAWS = [law for law in laws.LAWS if law[0] != "Z" and "Join" not in law[1]]
_LATER = [RULE, "cse", "cse", "deadcode", "simplify"]

_CONTEXT = Context()
for dialect in (arith.Arith, builtin.Builtin, cf.Cf, func.Func, scf.Scf, test.Test):
    _CONTEXT.load_dialect(dialect)
for operation in OPERATIONS:
    _CONTEXT.load_op(operation)


class World(campaign.World):
    base = "arith"


class XdslBatch(campaign.ArithBatch):
    family = "xdsl"

    def attempt(self, draft, compiled, rng):
        trial, target = draw_trial(draft, rng), self.world.target
        try:
            target.check(function := target.parse(trial.function))
        except (dslc.CompileError, dslc.InvalidFunction):
            return trial, None
        driver = rng.choice(["plain", "plain", "observed", "walker"])
        passes = driver, RULE, *rng.choices(_LATER, k=rng.choice([0, 0, 1, 2, 4]))
        trial = replace(trial, function=modules.write(function, rng), passes=passes)
        return trial, judge(target, compiled, trial)


def _on_vectors(module):
    return [
        (op, [*op.operands], dict(op.properties))
        for op in module.walk()
        if any(map(is_vector, op.results))
    ]


def judge(target, rule, trial):
    """Return None if xDSL refuses the module to begin with."""
    module = Parser(_CONTEXT, trial.function).parse_module()
    try:
        module.verify()
    except (VerifyException, ValueError):
        return None
    before, vectors = read(module), _on_vectors(module)
    driver, *passes = (rule if name == RULE else name for name in trial.passes)
    try:
        firings = []  # on a copy, since an observer changes the driver's path
        rule(module.clone(), on_rule=partial(count_firing, firings))
        if not firings:
            return Verdict()
        if driver == "walker":
            PatternRewriteWalker(rewrite_pattern(passes.pop(0))).rewrite_module(module)
        target.optimize(module, passes, on_rule=str if driver == "observed" else None)
        check_uses(module)
        if _on_vectors(module) != vectors:
            return Verdict(True, symptom="vectors", detail=str(module))
        target.check(after := target.parse(read(module)))
        return refinement.compare(target, target.parse(before), after, trial.inputs)
    except (Loops, dslc.RewriteLoop):
        return Verdict(loops=True)
    except Exception as error:
        detail = f"{trial.passes}: {type(error).__name__}: {error}"
        return Verdict(True, symptom=f"crash ({type(error).__name__})", detail=detail)


run_seed = partial(campaign.run_seed, kinds=(XdslBatch, World), laws=LAWS)
