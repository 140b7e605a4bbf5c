"""Planning, the cache, and what an edit costs."""

import json
import os
import shutil
import signal

import pytest

from dslc.cache import PACKAGE, Cache, code_digest
from dslc.project.analysis import Selection
from dslc.verify import runner
from dslc.verify.jobs import Job, Plan, plan
from dslc.verify.verdicts import Finding, Outcome
from tests.support import model_of

OPS = """
const unit = 1
option level int64 in 1, 2 = 1
flags Order { eq bool, lt bool }  invariant !(eq && lt)
func isUnit(n int64) bool = n == unit
func isNeutral(n int64) bool = isUnit(n)
property zeros(x Value) (mask uint64)  depth 2  ensures contents(x)&mask == 0  = 0
fact zeros (K [c]) = ^uint64(c)
op (K <int64> [c:int64]) int64  asm "li {out}, {c}"  = c
op (Plus x:int64 y:int64) int64 = x + y
op (Times x:int64 y:int64) int64 = x * y
op (Flip x:int64) int64 = ^x
op (Both f:Order) bool = f.eq && f.lt
op (No) bool = false
"""
RULES = """
(Plus x (K [0])) && config.level > 1 => x
(Times x (K [c])) && isNeutral(c) => x
(Flip (Flip x)) => x
(Both _) => (No)
(Times x _) && zeros(x) == ^uint64(0) => x
"""


def plan_of(ops=OPS, rules=RULES, effort=1):
    target = model_of(ops, rules)
    selection = Selection([], [(target, target.passes["rules"])], [])
    return plan(selection, effort)


def proof_keys(*args):
    return [
        job.key for job in plan_of(*args).jobs if job.entry == "outcomes:prove_rule"
    ]


@pytest.mark.parametrize(
    ("old", "new", "proved_again"),
    [
        ("= x + y", "= y + x", [0]),
        ("= x * y", "= y * x", [1, 4]),
        ("int64 = ^x", "int64  requires x != 5  = ^x", [2]),
        ('{c}"  = c', '{c}"  = c + 0*c', [0, 1]),
        ("n == unit", "unit == n", [1]),
        ("unit = 1", "unit = 2", [1]),
        ("in 1, 2", "in 1, 2, 3", [0]),
        ("!(eq && lt)", "!(lt && eq)", [3]),
        ("mask == 0", "mask <= 0", [4]),
        ("= ^uint64(c)", "= 0", []),
        ('"li {out}', '"mov {out}', []),
        ("op (No)", "// A remark.\nop (Other x:int64) int64 = x\nop (No)", []),
    ],
)
def test_an_edit_proves_again_just_the_rules_that_use_it(old, new, proved_again):
    assert old in OPS
    pairs = zip(proof_keys(), proof_keys(OPS.replace(old, new)), strict=True)
    assert [
        i for i, (before, after) in enumerate(pairs) if before != after
    ] == proved_again


def test_layout_and_order_do_not_count_but_the_effort_does():
    moved = "// A remark.\n" + "\n\n".join(RULES.splitlines()[::-1])
    assert set(proof_keys(OPS, moved)) == set(proof_keys())
    assert set(proof_keys(OPS, RULES, 2)).isdisjoint(proof_keys())


def test_all_of_dslcs_own_code_counts(tmp_path):
    copy = tmp_path / "dslc"
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
    digests = [code_digest.__wrapped__(copy)]
    assert digests == [code_digest()]
    for edited in "smt/floats.py", "ssa/arith.py", "errors.py", "emit/templates/*":
        with next(copy.glob(edited)).open("a") as file:
            file.write("#")
        digests.append(code_digest.__wrapped__(copy))
    assert len(set(digests)) == len(digests)


def fake_plan(*runs):
    subjects = plan_of().subjects[: len(runs)]
    pairs = enumerate(zip(subjects, runs, strict=True))
    return Plan(subjects, [Job(str(i), [s], run, "fake") for i, (s, run) in pairs])


def says(verdict, **details):
    return lambda: [Finding(0, Outcome(verdict, **details))]


def verdicts(work, cache):
    return [record.outcome.verdict for record in runner.run(work, cache, 1)]


def test_only_lasting_outcomes_are_kept(tmp_path):
    cache = Cache(tmp_path / "cache")
    first = fake_plan(says("refuted"), says("unknown", cacheable=False), lambda: 1 / 0)
    assert verdicts(first, cache) == ["refuted", "unknown", "unknown"]
    again = fake_plan(*[says("proved")] * 3)
    assert verdicts(again, cache) == ["refuted", "proved", "proved"]


def test_a_job_that_stalls_or_dies_costs_no_other(tmp_path):
    def stall():
        sum(range(1 << 62))  # one call, as into z3, where no Python handler can run

    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    cache = Cache(tmp_path / "cache")
    work = fake_plan(stall, says("refuted"), die, says("proved"))
    outcomes = [record.outcome for record in runner.run(work, cache, 1, seconds=0.5)]
    assert [outcome[:2] for outcome in outcomes] == [
        ("unknown", "the solver was stopped after 0.5 s of CPU time"),
        ("refuted", ""),
        ("unknown", "the solver died, perhaps out of memory"),
        ("proved", ""),
    ]
    again = fake_plan(*[says("proved")] * 4)
    assert verdicts(again, cache) == ["unknown", "refuted", "proved", "proved"]


def test_an_interrupt_keeps_the_verdicts_reached(tmp_path):
    def interrupt(results, _):
        yield next(iter(results))
        raise KeyboardInterrupt

    cache = Cache(tmp_path / "cache")
    with pytest.raises(KeyboardInterrupt):
        runner.run(fake_plan(says("refuted"), says("refuted")), cache, 1, interrupt)
    again = fake_plan(says("proved"), says("proved"))
    assert sorted(verdicts(again, cache)) == ["proved", "refuted"]


def test_a_damaged_cache_costs_only_time(tmp_path):
    cache, work = Cache(tmp_path / "cache"), fake_plan(says("proved"))
    cache.path.write_bytes(b"not a database" * 100)
    assert verdicts(work, cache) == ["proved"]
    assert cache.read(["0"])
    for damage in "[[0", json.dumps([[0, ["too short"], []]]):
        cache.write({"0": damage})
        assert verdicts(work, cache) == ["proved"]
    assert verdicts(work, Cache(cache.path / "below a file")) == ["proved"]


def test_shards_share_out_every_job_once():
    whole = plan_of()
    shards = [runner.shard(whole, number, 3) for number in (1, 2, 3)]
    keys = [job.key for shard in shards for job in shard.jobs]
    assert sorted(keys) == sorted(job.key for job in whole.jobs)
    assert [len(shard.subjects) for shard in shards] == [2, 2, 1]
