"""Killed jobs, failing disks and pipes, crashing backends, and several fits at once."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs
import numpy as np
import psutil
import pytest

import eqdisc
from eqdisc.expr import Var
from eqdisc_running import sandbox

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals or limits")
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def command(line, before=""):
    code = f"import sys\n{before}\nfrom eqdisc.cli import console\nsys.exit(console())"
    return [sys.executable, "-c", code, *line.split()]


def check_one_error(done):
    lines = [line for line in done.stderr.splitlines() if not line.startswith("[")]  # progress
    assert (done.returncode, len(lines)) == (1, 1), done.stderr[:500]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def folder(plane, tmp_path, monkeypatch):
    """Has a model, an easy table, and a table that a search never finishes with."""
    monkeypatch.chdir(tmp_path)
    plane.to_csv("t.csv", index=False)
    plane.assign(y=np.floor(3 * plane.a) * plane.b).to_csv("hard.csv", index=False)
    eqdisc.discover(plane, "y").save("m.json")
    return tmp_path


def saved_seconds():
    """How long the search in the checkpoint has run, once it has found something."""
    if not Path("c.json").exists() or (saved := eqdisc.load("c.json")).best.complexity < 3:
        return 0
    return saved.origin["checkpoint"]["seconds"]


def test_a_killed_search_resumes(folder):
    line = "fit hard.csv --target y --checkpoint c.json --time-limit 500"
    with subprocess.Popen(command(line), **PIPES) as process:
        wait_until(lambda: saved_seconds() > 1)
        process.kill()
    saved, table = eqdisc.load("c.json"), eqdisc.read_table("hard.csv")
    spent = saved.origin["checkpoint"]["evaluations"]
    resumed = eqdisc.discover(table, "y", checkpoint="c.json", max_evaluations=spent + 1)
    assert resumed.best.loss < 1.05 * saved.best.loss
    assert spent < resumed.origin["evaluations"] < spent + 5000
    assert resumed.notes[0].startswith("Resumed")
    again = eqdisc.discover(table, "y", checkpoint="c.json", max_evaluations=spent + 1)
    assert (again.front, again.origin["seconds"]) == (resumed.front, resumed.origin["seconds"])


@pytest.mark.parametrize("name", ["m.json", "t.csv", "c.json"])
def test_a_checkpoint_never_replaces_another_file(folder, plane, name):
    eqdisc.discover(plane[1:], "y", checkpoint="c.json")
    before = Path(name).read_bytes()
    with pytest.raises(eqdisc.OptionError, match="not a checkpoint of this search"):
        eqdisc.discover(plane, "y", checkpoint=name)
    assert Path(name).read_bytes() == before


def test_a_checkpoint_holds_several_targets(folder, plane):
    table = plane.assign(z=plane.a * plane.c)
    first, second = (eqdisc.discover(table, ["y", "z"], checkpoint="c.json") for _ in range(2))
    assert first["z"].origin["seconds"] == second["z"].origin["seconds"]
    assert eqdisc.load("c.json").render() == "y = 2*a - 3*b\nz = a*c"


@posix_only
@pytest.mark.parametrize("how", ["command", "isolated", "python"])
def test_sigterm_saves_the_best_so_far(folder, how):
    words = command("fit hard.csv --target y --checkpoint c.json --time-limit 500 -o best.json")
    words += ["--isolate"] * (how == "isolated")
    if how == "python":
        code = "e.discover(e.read_table('hard.csv'), 'y', checkpoint='c.json', time_limit=500)"
        words = [sys.executable, "-c", f"import eqdisc as e; {code}; print('carried on')"]
    with subprocess.Popen(words, **PIPES) as process:
        wait_until(saved_seconds)
        children = psutil.Process(process.pid).children()
        process.terminate()
        out, err = process.communicate(timeout=60)
    assert process.returncode == 128 + signal.SIGTERM, err
    saved = eqdisc.load("c.json" if how == "python" else "best.json")
    assert saved.interrupted
    assert saved.best.loss < 0.5 * saved.front[0].loss
    assert "carried on" not in out
    assert not any(child.is_running() for child in children)


def test_an_isolated_search_ends_with_its_parent(folder):
    line = "fit hard.csv --target y --checkpoint c.json --time-limit 500 --isolate"
    with subprocess.Popen(command(line), **PIPES) as process:
        wait_until(saved_seconds)
        children = psutil.Process(process.pid).children()
        process.kill()
        process.communicate(timeout=60)  # the child holds the pipes until it ends
    assert children


@posix_only
@pytest.mark.parametrize(
    "line",
    [
        "fit t.csv --target y -o kept.txt",
        "predict m.json t.csv -o kept.txt",
        "export m.json --format fortran -o kept.txt",
        "fit t.csv --target y --checkpoint c.json",
    ],
)
def test_a_full_disk_harms_no_file(folder, line):
    Path("kept.txt").write_text("old")
    before = sorted(folder.iterdir())
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))"
    done = subprocess.run(command(line, limit), **PIPES)
    check_one_error(done)
    assert line.split()[-1] in done.stderr
    assert ("y = 2*a - 3*b" in done.stdout) == line.endswith("y -o kept.txt")
    assert (Path("kept.txt").read_text(), sorted(folder.iterdir())) == ("old", before)


def test_a_checkpoint_that_fails_later_does_not_cost_the_search(folder, plane):
    (folder / "gone").mkdir()

    def remove(_):
        if (folder / "gone").exists():
            (folder / "gone").rename("moved")

    result = eqdisc.discover(plane, "y", checkpoint="gone/c.json", progress=remove)
    assert str(result.best) == "2*a - 3*b"
    assert "could not be written" in result.notes[0]


@posix_only
def test_a_read_only_folder_is_refused_before_the_search(folder):
    as_user = "import eqdisc.cli, os; eqdisc.cli.build_parser(); os.getuid() or os.setuid(65534)"
    with tempfile.TemporaryDirectory() as locked:  # unlike pytest's, any user can reach it
        Path(locked).chmod(0o555)
        line = f"fit hard.csv --target y -o {locked}/m.json"
        done = subprocess.run(command(line, as_user), **PIPES)
    check_one_error(done)
    assert "read-only" in done.stderr


def test_a_closed_pipe_ends_quietly(folder, plane):
    plane.sample(50_000, replace=True, random_state=0).to_csv("long.csv", index=False)
    with subprocess.Popen(command("predict m.json long.csv"), **PIPES) as process:
        assert process.stdout.readline() == "y\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_standard_output_on_a_full_disk_is_one_error(folder):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command("export m.json"), **PIPES | {"stdout": full})
    check_one_error(done)


def faulty(fault, proposes=False):
    @attrs.frozen
    class Faulty:
        def propose(self, problem, run):
            print("a backend's chatter")
            if proposes:
                yield eqdisc.Proposal(1.0 * Var(0) + 1.0 * Var(1))
            fault()

    return Faulty()


@pytest.fixture
def no_process_left(monkeypatch):
    monkeypatch.setattr(sandbox, "_GRACE_SECONDS", 1.0)
    before = set(psutil.Process().children())
    yield
    assert set(psutil.Process().children()) <= before


@pytest.mark.usefixtures("no_process_left")
def test_a_method_that_crashes_or_hangs_is_a_row_of_the_comparison(plane):
    methods = {
        "crashes": faulty(lambda: ctypes.string_at(0)),
        "hangs": faulty(lambda: time.sleep(1e4)),
        "hangs later": faulty(lambda: time.sleep(1e4), proposes=True),
        "raises": faulty(lambda: 1 / 0),
        "sound": "stepwise",
    }
    comparison = eqdisc.compare(plane, "y", methods=methods, time_limit=1)
    assert {name: str(result.best) for name, result in comparison.items()} == dict.fromkeys(
        ["hangs later", "sound"], "2*a - 3*b"
    )
    for reason, cause in zip(comparison.failures.values(), ["crash", "hung", "Zero"], strict=True):
        assert cause in reason


@pytest.mark.usefixtures("no_process_left")
def test_isolation_changes_no_result(worked_example):
    settings = {"time_limit": None, "max_evaluations": 4000}
    here, apart = (eqdisc.discover(*worked_example, isolate=i, **settings) for i in (False, True))
    assert here.front == apart.front


def test_two_processes_compile_at_once(folder, plane):
    env = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    both = [subprocess.Popen(command("predict m.json t.csv"), env=env, **PIPES) for _ in range(2)]
    outputs = [process.communicate()[0] for process in both]
    outputs.append(subprocess.run(command("predict m.json t.csv"), env=env, **PIPES).stdout)
    assert any((folder / "cache").rglob("*.nbc"))
    for out in outputs:
        np.testing.assert_allclose(np.array(out.split()[1:], float), plane.y)


def test_fits_in_several_threads_equal_those_in_one(plane):
    def fit(job):
        seed, method = job
        table = plane.assign(y=plane.y * plane.c + np.sin(seed * plane.a))
        budget = {"time_limit": None, "max_evaluations": 3000, "random_state": seed}
        return eqdisc.discover(table, "y", method=method, **budget).front

    jobs = list(enumerate(["hybrid", "hybrid", "stepwise", "hybrid", "rvm", "hybrid"]))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fit, jobs)) == list(map(fit, jobs))


@posix_only
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit t.csv --target y --method ols --set depth=12", "limit is 5,000"),
        (
            "fit t.csv --target y --method ols --library polynomial --set degree=100",
            "limit is 5,000",
        ),
        (f"fit t.csv --target y --formula {'k*a+' * 26_000}b", "limit is 100,000"),
        (f"fit t.csv --target y --formula {'sin(' * 150}k*a{')' * 150}", "100 deep"),
        (f"fit t.csv --target y --formula {'(' * 20_000}k*a{')' * 20_000}", "syntax|brackets"),
        ("export huge.json", "limit of 50 MB"),
        ("export deep.json", "damaged"),
    ],
    ids=["depth", "degree", "length", "nesting", "brackets", "file size", "file nesting"],
)
def test_past_a_limit_the_refusal_needs_little_memory_or_time(folder, line, cause):
    with Path("huge.json").open("wb") as file:
        file.truncate(20 * 2**30 if "huge" in line else 0)
    document = json.loads(Path("m.json").read_text())
    document["targets"][0]["front"][0]["expr"] = "HERE"
    Path("deep.json").write_text(json.dumps(document).replace('"HERE"', "[" * 10**6))
    caps = "from resource import *; setrlimit(RLIMIT_DATA, (2**30,) * 2)"
    caps += "; setrlimit(RLIMIT_CPU, (15, 15))"
    done = subprocess.run(command(line, caps), **PIPES)
    Path("huge.json").unlink()
    check_one_error(done)
    assert any(word in done.stderr for word in cause.split("|"))
