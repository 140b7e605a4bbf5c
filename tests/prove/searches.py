"""Runs the jobs of `dslc verify` other than proofs, in this process."""

from dslc.diagnostics import Source, errors_in
from dslc.project.analysis import Selection, analyze_source, bundled
from dslc.prove.jobs import plan
from dslc.prove.policy import Policy
from tests.support import model_of


def planned(text, target="generic", ops=None, stored=None):
    if ops is None:
        model = bundled(target, passes=False)
        rules, found = analyze_source(Source("test.rules", text.strip()), model)
        assert {d.code for d in errors_in(found)} <= {"shadowed", "duplicate"}, found
    else:
        model = model_of(ops, text.strip(), target)
        rules = model.passes["rules"]
    return plan(Selection([], [(model, rules)], []), Policy(), stored)


def findings(text, target="generic", ops=None):
    """Return (line, outcome, related lines) for all that is not plainly proved."""
    return [
        (
            job.subjects[at].origin.line,
            outcome,
            [job.subjects[i].origin.line for i in related],
        )
        for job in planned(text, target, ops).jobs
        if not job.entry.startswith("proofs.")
        for at, outcome, related in job.run()
        if outcome.verdict != "proved" or outcome.reason
    ]


def lines_with(verdict, text, target="generic", ops=None):
    found = findings(text, target, ops)
    return {
        line: others for line, outcome, others in found if outcome.verdict == verdict
    }
