"""Takes one function through both machines, and explains a failure."""

from typing import NamedTuple

import dslc
from tests import outcomes

STEPS = 3000


class Route(NamedTuple):
    """A target, and the passes that a function goes through."""

    target: object
    passes: tuple

    def __str__(self):
        whole = self.passes == self.target.pipeline
        return f"{self.target}{'' if whole else ', without the generic passes'}"


def routes(seed):
    """Both machines' pipelines, and for some seeds also each machine's own passes alone.

    The generic passes fold away much that the machines' rules must get right too.
    """
    power = (9, 8, 10)[seed % 3]
    targets = dslc.load_target("ARM64"), dslc.load_target("PPC64", power=power)
    found = [Route(target, target.pipeline) for target in targets]
    if seed % 4 == 0:
        skipped = len(dslc.load_target("generic").pipeline)
        for target in targets:
            # A machine may count on them to expand an op, so some may be left.
            own = (name for name in target.pipeline[skipped:] if name != "lowered")
            found.append(Route(target, tuple(own)))
    return found


def prepare(case):
    """Check the function as it was made, and return what it does on its inputs."""
    generic = dslc.load_target("generic")
    function = generic.parse(case.text)
    generic.check(function)
    return outcomes.trials(function, case.inputs, STEPS)


def failure(route, text, trials, on_rule=None):
    """Run the passes, the checker and the trials. Return the exception, if there is one."""
    target, passes = route
    function = target.parse(text)
    try:
        target.optimize(function, passes, on_rule=on_rule)
        target.check(function)
        if "lowered" in passes:
            outcomes.expect_instructions(target, function)
        outcomes.expect(target, function, trials)
    except Exception as error:  # a crash is a finding too
        return error
    return None


def explain(route, case):
    """Name the first pass after which the function is wrong, and the rules that it fired."""
    trials, (target, passes) = prepare(case), route
    for count in range(1, len(passes) + 1):
        if error := failure(Route(target, passes[:count]), case.text, trials):
            break
    *earlier, culprit = passes[:count]
    lines = [f"{type(error).__name__}: {error}", case.text]
    function, fired = target.parse(case.text), []
    target.optimize(function, earlier)
    if str(function) != case.text:
        lines += [f"Before pass {count}:", str(function)]
    try:
        target.optimize(function, [culprit], on_rule=fired.append)
        lines += [f"After pass {count}, `{culprit}`:", str(function)]
    except Exception:
        lines.append(f"Pass {count}, `{culprit}`, does not finish.")
    if fired:
        lines += ["It fired:", *dict.fromkeys(f"  {firing.rule}" for firing in fired)]
    return "\n".join(lines)
