import json
import os

import numpy as np
import pytest
from eqdisc_fields import discover_field

import eqdisc
from eqdisc.cli import main

OPTIONS = {"periodic": ["x", "y"], "order": 0}
ONES = np.ones((64, 64))


@pytest.fixture(scope="module")
def data(flow):
    return flow.assign(s=2 * flow.u * flow.v - 30 * flow.u)


def constants(closure):
    """Of `u*v` and of `u`."""
    alone = closure(u=ONES, v=0 * ONES)[0, 0]
    return np.array([closure(u=ONES, v=ONES)[0, 0] - alone, alone])


def cost(closure):
    return float(np.square(constants(closure) / [2.8, -24] - 1).sum())


def test_the_constants_are_tuned_in_few_runs(data, coefficients, tmp_path):
    result = discover_field(data, "s", online=cost, max_runs=18, **OPTIONS)
    assert coefficients(result.best) == pytest.approx({"u*v": 2.8, "u": -24}, rel=0.03)
    result.save(tmp_path / "m.json")
    assert (
        cost(eqdisc.load(tmp_path / "m.json").best.function()) == result.best.details["online_cost"]
    )


def test_a_form_that_blows_up_gives_way_to_another(data, coefficients):
    def unstable(closure):
        return np.nan if constants(closure).all() else cost(closure)

    assert (
        len(coefficients(discover_field(data, "s", online=unstable, max_runs=3, **OPTIONS).best))
        == 1
    )


def test_a_closure_that_is_too_strong_is_weakened(data):
    def fragile(closure):
        return np.inf if abs(constants(closure)[0]) > 1.5 else 1.0

    best = discover_field(data, "s", online=fragile, max_runs=4, **OPTIONS).best
    assert fragile(best.function()) == 1


def test_a_broken_function_is_reported(data):
    with pytest.raises(eqdisc.MethodError, match=r"all 3 online runs .* ZeroDivisionError"):
        discover_field(data, "s", online=lambda _: 1 / 0, **OPTIONS)


def test_a_checkpoint_keeps_the_runs_that_ended(data, tmp_path):
    path, seen = tmp_path / "runs.json", []

    def interrupted(closure):
        seen.append(tuple(constants(closure)))
        if len(seen) == 4:
            raise KeyboardInterrupt
        return cost(closure)

    options = {"online": interrupted, "max_runs": 6, "checkpoint": path, **OPTIONS}
    assert discover_field(data, "s", **options).interrupted
    assert len(json.loads(path.read_text())["runs"]) == 3
    assert not discover_field(data, "s", **options).interrupted
    assert (len(seen), len(set(seen))) == (7, 6)
    with pytest.raises(eqdisc.OptionError, match="not a checkpoint of this search"):
        discover_field(data.assign(s=data.s + 1), "s", **options)


def test_a_crash_costs_only_its_own_run(data):
    ones = ONES
    crashing = lambda f: os._exit(1) if f(u=ones, v=ones)[0, 0] == pytest.approx(-28) else 1.0  # noqa: E731
    result = discover_field(data, "s", online=crashing, max_runs=2, n_jobs=2, **OPTIONS)
    assert result.best.details["online_cost"] == 1
    assert any(note.startswith("1 of the runs") for note in result.notes)


def test_runs_go_to_a_cluster(data):
    distributed = pytest.importorskip("distributed")
    with distributed.Client(
        processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None
    ) as client:
        result = discover_field(
            data,
            "s",
            online=lambda _: float(distributed.get_worker().name),
            max_runs=4,
            client=client,
            **OPTIONS,
        )
    assert any(note.startswith("Online, 4 runs") for note in result.notes)
    assert not any("failed" in note for note in result.notes)


def test_the_command_tunes_several_targets_together(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    data.assign(s=data.u, r=2 * data.v).to_netcdf("d.nc")
    (tmp_path / "toy_model.py").write_text(
        "import numpy as np\n"
        "one = np.ones((64, 64))\n"
        "def cost(f): return abs(sum(f(u=one, v=one).values()).mean() - 4.2)"
    )
    line = "field d.nc --target s,r --order 0 --online toy_model:cost --max-runs 3 -o m.json"
    assert main(line.split()) == 0
    assert eqdisc.load("m.json")["r"].best.constants == pytest.approx({"c0": 2.8})
