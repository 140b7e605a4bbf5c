"""Takes one function through both machines, and explains a failure."""

from typing import NamedTuple

import dslc
from tests import outcomes

STEPS = 3000


class Failure(NamedTuple):
    target: object
    error: Exception

    def is_like(self, other):
        """Whether two failures are of one sort: both wrong results, say, or both loops."""
        return other is not None and self.sort() == other.sort()

    def sort(self):
        return type(self.error), " leaves " in str(self.error)


def targets(seed):
    return dslc.load_target("ARM64"), dslc.load_target(
        "PPC64", power=(9, 8, 10)[seed % 3]
    )


def prepare(case):
    """Check the function as it was made, and return what it does on its inputs."""
    generic = dslc.load_target("generic")
    function = generic.parse(case.text)
    generic.check(function)
    return outcomes.trials(function, case.inputs, STEPS)


def failure(target, text, trials, passes=None, on_rule=None):
    """Run the passes, the checker and the trials. Return what went wrong, if anything."""
    function = target.parse(text)
    try:
        target.optimize(function, passes, on_rule=on_rule)
        target.check(function)
        if passes is None:
            outcomes.expect_instructions(target, function)
        outcomes.expect(target, function, trials)
    except Exception as error:  # a crash is a finding too
        return Failure(target, error)
    return None


def explain(target, case):
    """Name the first pass after which the function is wrong, and the rules that it fired."""
    trials, pipeline = prepare(case), target.pipeline
    for count in range(1, len(pipeline) + 1):
        passes = pipeline[:count] if count < len(pipeline) else None
        if found := failure(target, case.text, trials, passes):
            break
    lines = [f"{type(found.error).__name__}: {found.error}", case.text]
    function, fired = target.parse(case.text), []
    target.optimize(function, pipeline[: count - 1])
    lines += [f"Before pass {count}, `{pipeline[count - 1]}`:", str(function)]
    try:
        target.optimize(function, [pipeline[count - 1]], on_rule=fired.append)
        lines += ["After it:", str(function)]
    except Exception:
        lines.append("The pass does not finish.")
    if fired:
        lines += ["It fired:", *dict.fromkeys(f"  {firing.rule}" for firing in fired)]
    return "\n".join(lines)
