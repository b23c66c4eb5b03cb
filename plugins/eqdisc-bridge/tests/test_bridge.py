import sys

import pytest
from eqdisc_bridge import Backend, borrow_worker

import eqdisc

SCRIPT = """
import os, sys

def answer(request):
    print("chatter")
    if request == "quit":
        sys.exit("the last words")
    return os.getpid() if request == "pid" else os.environ[request]
"""


@pytest.fixture
def backend(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    return Backend("Echo", sys.executable, tmp_path / "script.py", frozendict(COLOUR="blue"))


def ask(backend, request):
    with borrow_worker(backend) as worker:
        worker.send(request)
        return worker.receive(None)


def test_a_worker_is_kept_until_it_fails(backend):
    first = ask(backend, "pid")
    assert (ask(backend, "COLOUR"), ask(backend, "pid")) == ("blue", first)
    with pytest.raises(eqdisc.MethodError, match="Echo failed: KeyError: 'NO_SUCH'"):
        ask(backend, "NO_SUCH")
    with pytest.raises(eqdisc.MethodError, match="Echo's process ended"):
        ask(backend, "quit")
    assert ask(backend, "pid") != first


@pytest.mark.skipif(sys.platform == "win32", reason="activation needs bash")
def test_a_conda_environment_is_activated(backend, tmp_path):
    for folder in ("bin", "etc/conda/activate.d"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "bin/python").symlink_to(sys.executable)
    (tmp_path / "etc/conda/activate.d/depot.sh").write_text('export DEPOT="$CONDA_PREFIX/depot"')
    activated = Backend("Echo", str(tmp_path / "bin/python"), backend.script)
    assert ask(activated, "DEPOT") == str(tmp_path / "depot")
