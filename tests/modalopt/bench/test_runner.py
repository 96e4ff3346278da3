"""Which runs are made, reused and charged. A stand-in for the stopwatch answers from a script."""

import json
import sys

import pytest

from modalopt.bench import registry, runner
from modalopt.bench.scoring import instance_lead, lead, score
from modalopt.bench.suites import LARGE_TABLES, Instance
from modalopt.cli import bench_markdown, main

PLAN = runner.Plan(seeds=(0, 1), time_limit=10, memory_limit=1)
INSTANCES = [Instance("suite", name, "ratio", size, None) for name, size in {"a|<b>": 1, "large": 2}.items()]
STOPPED = {"outcome": "out of time"}


def closed(seconds, bound=1):
    return {"outcome": "finished", "value": 1, "bound": bound, "seconds": seconds, "cpu_seconds": seconds}


@pytest.fixture
def scripted(monkeypatch, tmp_path):
    """From each solver's figures as a function of the job, to the scores and the jobs that were run."""
    monkeypatch.setattr(
        runner,
        "machine",
        lambda: dict.fromkeys(["processor", "cores", "memory_gib", "system"]) | {"versions": {}},
    )

    def run(script, plan=PLAN, tolerances=(1,)):
        jobs = []

        def answer(self, job):
            jobs.append(job)
            return script[job.solver.name](job)

        monkeypatch.setattr(runner.Stopwatch, "run", answer)
        solvers = [
            registry.Solver(name, "ratio", None, (), tolerances if name == "peer" else (1,))
            for name in script
        ]
        batches = runner.run_all(INSTANCES, solvers, tmp_path / "bench.jsonl", plan)
        return score(record for batch in batches for record in batch), jobs

    return run


def ran(jobs, solver):
    return [(job.instance.size, job.seed) for job in jobs if job.solver.name == solver]


@pytest.mark.parametrize("exhaustive", [False, True])
def test_the_best_peer_runs_wherever_a_lead_is_taken(scripted, exhaustive):
    script = {
        "modalopt": lambda job: closed(1),
        "hopeless": lambda job: STOPPED,
        "best": lambda job: closed(4) if job.seed == job.instance.size - 1 else STOPPED,
    }
    suites, jobs = scripted(script, PLAN._replace(exhaustive=exhaustive))
    everywhere = [(1, 0), (1, 1), (2, 0), (2, 1)]
    assert ran(jobs, "best") == everywhere
    assert ran(jobs, "hopeless") == (everywhere if exhaustive else [(1, 0)])
    assert suites["suite"]["large"][0]["hopeless"].verdict == ("out of time" if exhaustive else "not run")
    assert lead(suites["suite"]).factor == pytest.approx((4 * 10) ** 0.5)
    assert lead(suites["suite"], solved_only=True).factor == pytest.approx(4)


@pytest.mark.parametrize(("last", "factor"), [(closed(0.01), 10), (STOPPED, 10**0.5)])
def test_a_seed_beyond_every_peer_enters_the_lead_only_if_we_fail(scripted, last, factor):
    script = {
        "modalopt": lambda job: last if (job.instance.size, job.seed) == (2, 1) else closed(1),
        "peer": lambda job: STOPPED,
    }
    suites, jobs = scripted(script)
    assert ((2, 1) in ran(jobs, "peer")) == (last is STOPPED)
    assert instance_lead(suites["suite"]["large"]).factor == pytest.approx(factor)


def test_a_relaxation_that_is_loose_on_the_first_seed_may_win_the_next(scripted):
    script = {
        "modalopt": lambda job: closed(0.1),
        "exact": lambda job: closed(1.6),
        "loose": lambda job: closed(0.1, bound=2 - job.seed),
    }
    assert lead(scripted(script)[0]["suite"]).factor == pytest.approx(4)


def test_a_slow_run_at_a_loose_tolerance_is_followed_by_one_at_the_gap(scripted):
    script = {
        "modalopt": lambda job: closed(1),
        "peer": lambda job: closed(6, 1.00001) if job.limits.gap > 1e-6 else closed(8),
    }
    assert lead(scripted(script, tolerances=(10, 1))[0]["suite"]).factor == pytest.approx(8)


@pytest.mark.parametrize("peer", [(closed(0.09), closed(2.5)), (closed(0.15), STOPPED)])
def test_no_mean_hides_a_loss_or_a_narrow_lead(scripted, peer, tmp_path):
    suites, _ = scripted({"modalopt": lambda job: closed(0.1), "peer": lambda job: peer[job.seed]})
    assert lead(suites["suite"]).factor > 4
    page = tmp_path / "page.md"
    page.write_text("my notes")
    bench_markdown.write_markdown(page, suites, PLAN)
    assert page.read_text().startswith("my notes\n") and "| suite | large | 0.1 | peer |" in page.read_text()


def test_large_tables_get_twice_the_limit_and_enter_no_lead(scripted, tmp_path, monkeypatch, capsys):
    figures = [closed(6.2, bound=0.875), closed(6.1, bound=0.99), {"outcome": "out of memory"}]
    jobs = []
    monkeypatch.setattr(
        runner.Stopwatch, "run", lambda self, job: jobs.append(job) or figures.pop(0) | {"peak_mib": 512}
    )
    monkeypatch.chdir(tmp_path)
    line = "bench --suite large-k-means --time-limit 3 --markdown page.md --json"
    assert main(line.split()) == 0
    printed = json.loads(capsys.readouterr().out)
    assert [(job.instance, job.limits.seconds) for job in jobs] == [(table, 6) for table in LARGE_TABLES]
    assert list(printed["large_gaps"].values()) == [0.125, pytest.approx(0.01), None] and not printed["leads"]
    page = (tmp_path / "page.md").read_text()
    assert "| 6 | 6.1 | 0.5 | 1.0% |" in page and "| out of memory |" in page and "Lead" not in page


def test_only_contenders_get_further_seeds(scripted):
    script = {
        "modalopt": lambda job: closed(0.1),
        "slow": lambda job: closed(2),
        "fast": lambda job: closed(0.2 + 0.6 * job.seed),
    }
    suites, jobs = scripted(script)
    assert {job.solver.name for job in jobs if job.seed} == {"modalopt", "fast"}
    assert lead(suites["suite"]).factor == pytest.approx(4)


def test_a_slower_peer_steps_in_where_the_best_fails(scripted):
    script = {
        "modalopt": lambda job: closed(0.1),
        "slow": lambda job: closed(0.8),
        "fast": lambda job: closed(0.2, bound=1 + job.seed),
    }
    assert lead(scripted(script)[0]["suite"]).factor == pytest.approx(4)


def test_a_peer_is_timed_at_the_loosest_tolerance_that_meets_the_gap(scripted):
    script = {
        "modalopt": lambda job: closed(0.1),
        "peer": lambda job: closed(1e-7 / job.limits.gap, 1 + 5 * job.limits.gap),
    }
    suites, _ = scripted(script, tolerances=(10, 1, 0.1, 0.01))
    assert suites["suite"]["large"][0]["peer"].seconds == pytest.approx(1)


@pytest.mark.parametrize("failure", [STOPPED, closed(0.1, bound=2), closed(11), {"outcome": "crashed"}])
def test_our_failure_is_charged_and_listed(scripted, failure, tmp_path):
    suites, _ = scripted({"modalopt": lambda job: failure, "peer": lambda job: closed(1)})
    page = tmp_path / "page.md"
    page.write_text(f"before\n{bench_markdown.BEGIN}\nstale\n{bench_markdown.END}\nafter\n")
    bench_markdown.write_markdown(page, suites, PLAN)
    text = page.read_text()
    assert text.startswith("before\n") and text.endswith("\nafter\n") and "stale" not in text
    assert "| suite | peer | 2 | 0 | 2 | 4 | <0.10 |" in text and "| suite | large |" in text
    assert "a|" not in text and "<b>" not in text


def test_a_run_is_repeated_once_the_code_has_changed(scripted, monkeypatch):
    script = {"modalopt": lambda job: closed(1)}
    counts = [len(scripted(script)[1]) for _ in range(2)]
    monkeypatch.setattr(runner, "digest", lambda files: "changed")
    assert [*counts, len(scripted(script)[1])] == [4, 0, 4]


def test_the_threads_are_part_of_the_machine(bench_extra, monkeypatch):
    monkeypatch.setattr("cpuinfo.get_cpu_info", dict)
    before = runner.machine()
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "97")
    assert runner.machine() != before


PLUGIN = """
import modalopt as mo

def solve(data, limits):
    from my_solver.settings import BOUND
    return mo.bench.Answer(bound=BOUND)

print("loaded")
mo.bench.register("mine", solve)
"""


def test_a_plugin_is_run_again_once_a_package_beside_it_has_changed(
    bench_extra, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(runner, "machine", lambda: {"processor": "any", "cores": 1})
    package = tmp_path / "plugins" / "my_solver"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package.parent / "mine.py").write_text(PLUGIN)
    line = "bench --quick --suite copositive --plugin plugins/mine.py --solver mine --json"
    for bound in (100, 2000):
        (package / "settings.py").write_text(f"BOUND = {bound}")
        assert main(line.split()) == 0
        _, mine = json.loads(capsys.readouterr().out)["runs"]
        assert mine["bound"] == bound and mine["threads"] >= 1 and mine["cpu_seconds"] >= 0
    assert len((tmp_path / "bench.jsonl").read_text().splitlines()) == 3
