"""Work spread over a real Dask cluster, whose workers are separate processes."""

import os
import signal
import time

import attrs
import numpy as np
import pytest

import eqdisc
from eqdisc.cli import main
from eqdisc.expr import Var

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(processes=True, host="127.0.0.1", **settings) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def die_once(tmp_path, client):
    """A function that ends the first worker to call it."""
    client.wait_for_workers(2)

    def die():
        try:
            (tmp_path / "died").touch(exist_ok=False)
        except FileExistsError:
            return
        os._exit(1)

    yield die
    assert (tmp_path / "died").exists()


def regressor_that_calls(function):
    @attrs.frozen
    class Caller:
        supports = frozenset({"weights"})

        def propose(self, problem, run):
            run.note(f"process {os.getpid()}")
            function()
            time.sleep(0.3)
            yield eqdisc.Proposal(1.0 * Var(0) + 1.0 * Var(1))

    return Caller()


def test_a_search_runs_on_every_worker(client, plane):
    result = eqdisc.discover(plane, "y", client=client)
    assert str(result.best) == "2*a - 3*b"
    noisy, method = plane.assign(y=plane.y + plane.c**3), regressor_that_calls(lambda: None)
    notes = eqdisc.discover(noisy, "y", method=method, client=client).notes
    assert set(notes) == {f"process {pid}" for pid in client.run(os.getpid).values()}


def test_compare_and_bootstrap_give_what_they_give_here(client, plane):
    noisy, methods = plane.assign(y=plane.y + plane.c**3 / 50), ["stepwise", "rvm"]
    here, there = (eqdisc.compare(noisy, "y", methods=methods, client=c) for c in (None, client))
    assert [result.front for result in here.values()] == [result.front for result in there.values()]
    here, there = (
        eqdisc.bootstrap(noisy, "y", method="stepwise", resamples=4, client=c)
        for c in (None, client)
    )
    assert here == there


def test_a_lost_worker_loses_no_search(client, plane, die_once):
    method = regressor_that_calls(die_once)
    assert str(eqdisc.discover(plane, "y", method=method, client=client).best) == "2*a - 3*b"


def test_a_lost_worker_loses_no_resample(client, plane, die_once):
    method = regressor_that_calls(die_once)
    shares = eqdisc.bootstrap(plane, "y", method=method, resamples=4, client=client)
    assert (len(shares.equations), shares.forms) == (4, {"c*a + c*b": 1.0})


def test_a_lost_worker_loses_no_rows(client, die_once):
    import dask.array

    def target(block, block_id=None):
        if block_id[0] == 5:
            die_once()
        return block[:, 0] * block[:, 1] + 0.1 * np.sin(1e4 * block[:, 0])

    X = dask.array.random.default_rng(0).normal(size=(300_000, 2), chunks=(30_000, 2))
    y = X.map_blocks(target, drop_axis=1, meta=np.zeros(0))
    settings = {"method": "stepwise", "time_limit": None}
    there = eqdisc.discover(X, y, client=client, **settings)
    here = eqdisc.discover(*dask.compute(X, y, scheduler="sync"), **settings)
    assert there.origin["rows"] == 300_000
    assert there.best.loss == pytest.approx(here.best.loss, rel=1e-9)


def test_the_commands_take_a_scheduler(client, plane, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    plane.to_csv("t.csv", index=False)
    scheduler = ["--scheduler", client.scheduler.address]
    assert main(["fit", "t.csv", "--target", "y", "--format", "text", *scheduler]) == 0
    assert capsys.readouterr().out == "y = 2*a - 3*b\n"
    (tmp_path / "s.csv").write_text("name,formula,inputs\none,a*b,a=1..2 b=1..2\ntwo,1/a,a=1..2\n")
    assert main(["bench", "--suite", "s.csv", "-o", "runs.jsonl", *scheduler]) == 0
    assert len((tmp_path / "runs.jsonl").read_text().splitlines()) == 2
    assert capsys.readouterr().out.splitlines()[-1].split()[3:5] == ["2", "2"]


def test_ctrl_c_returns_what_the_workers_have_found(client, plane):
    @attrs.frozen
    class Slow:
        def propose(self, problem, run):
            yield eqdisc.Proposal(1.0 * Var(0) + 1.0 * Var(1))
            time.sleep(4)

    shown = []

    def interrupt(text):
        if not shown:
            signal.raise_signal(signal.SIGINT)
        shown.append(text)

    result = eqdisc.discover(plane, "y", method=Slow(), client=client, progress=interrupt)
    assert (str(result.best), result.interrupted) == ("2*a - 3*b", True)


def test_workers_start_each_round_from_the_best_forms_of_all(client, plane):
    @attrs.frozen
    class Half:
        """Each worker knows one term, and adds it to whatever it is given."""

        supports = frozenset({eqdisc.Capability.GUESSES})

        def propose(self, problem, run):
            own = 1.0 * Var(run.seed % 2)
            run.spend(run.max_evaluations)
            yield eqdisc.Proposal(sum(problem.knowledge.guesses, own))

    client.wait_for_workers(2)
    result = eqdisc.discover(
        plane, "y", method=Half(), client=client, time_limit=None, max_evaluations=100
    )
    assert str(result.best) == "2*a - 3*b"
