"""Runs the jobs of `dslc verify`, without its command line."""

from dslc.diagnostics import Source, errors_in
from dslc.project.analysis import Selection, analyze_source, bundled
from dslc.verify import runner
from dslc.verify.jobs import plan
from tests.support import model_of


def planned(text, target="generic", ops=None, stored=None):
    if ops is None:
        model = bundled(target, passes=False)
        rules, found = analyze_source(Source("test.rules", text.strip()), model)
        assert {d.code for d in errors_in(found)} <= {"shadowed", "duplicate"}, found
    else:
        model = model_of(ops, text.strip(), target)
        rules = model.passes["rules"]
    return plan(Selection([], [(model, rules)], []), 1, stored)


def verified(rules, ops="", extends="generic", cache=None, whole=False, dialect=None):
    """Return the records for a rules file, and if `whole` for its .ops file too."""
    model = model_of(ops, rules.strip(), extends, dialect)
    selection = Selection([model] * whole, [(model, model.passes["rules"])], [])
    return runner.run(plan(selection, 1, cache), cache, 1)


def verdicts(*args, **options):
    return {r.subject.place: r.outcome.verdict for r in verified(*args, **options)}


def findings(text, target="generic", ops=None):
    """Return (line, outcome, related lines) for all that is not plainly proved."""
    return [
        (
            job.subjects[at].origin.line,
            outcome,
            [job.subjects[i].origin.line for i in related],
        )
        for job in planned(text, target, ops).jobs
        if not job.entry.startswith("outcomes:")
        for at, outcome, related in job.run()
        if outcome.verdict != "proved" or outcome.reason
    ]


def lines_with(verdict, text, target="generic", ops=None):
    found = findings(text, target, ops)
    return {
        line: others for line, outcome, others in found if outcome.verdict == verdict
    }
