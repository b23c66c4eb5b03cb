"""Running a backend in another Python: starting, reusing and ending its worker processes."""

import atexit
import json
import os
import queue
import subprocess
import tempfile
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import attrs

from eqdisc import MethodError

_ACTIVATE = 'for f in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$f" >&2; done; exec "$@"'
_ERROR_CHARACTERS = 500  # a backend's message may hold a whole stack trace


@attrs.frozen
class Backend:
    """How to start a worker."""

    name: str
    python: str
    script: Path
    """It defines `answer(request)`, which takes and returns JSON values."""
    environment: frozendict[str, str] = attrs.field(factory=frozendict)
    """Variables to add to those of this process."""

    @property
    def prefix(self) -> Path:
        """The folder of its Python's environment."""
        return Path(self.python).absolute().parent.parent


class Worker:
    def __init__(self, backend: Backend) -> None:
        loop = Path(__file__).with_name("worker.py")
        command = [backend.python, "-P", str(loop), str(backend.script)]
        env = dict(os.environ, **backend.environment)
        # conda's packages, such as Julia, find their files through these scripts.
        if os.name == "posix" and any(backend.prefix.glob("etc/conda/activate.d/*.sh")):
            command = ["bash", "-c", _ACTIVATE, "bash", *command]
            env["CONDA_PREFIX"] = str(backend.prefix)
            env["PATH"] = os.pathsep.join([str(backend.prefix / "bin"), env.get("PATH", "")])
        self.warmed: set[Hashable] = set()
        """For the plugin to record what this process has already loaded or compiled."""
        self._name = backend.name
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log,
            env=env, text=True, start_new_session=True,
        )  # fmt: skip
        self._answers: queue.Queue[str] = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()
        atexit.register(self.end)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._answers.put(line)
        self._answers.put("")

    def send(self, request: Any) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # `receive` will say why it ended
            print(json.dumps(request), file=self._process.stdin, flush=True)

    def receive(self, seconds: float | None) -> Any:
        """The answer to the last request, or None if it is not ready in time."""
        try:
            line = self._answers.get(timeout=seconds)
        except queue.Empty:
            return None
        if not line:
            self._log.seek(0)
            last = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
            raise MethodError(f"{self._name}'s process ended: {''.join(last) or 'no reason given'}")
        reply = json.loads(line)
        if "error" in reply:
            raise MethodError(f"{self._name} failed: {reply['error'][:_ERROR_CHARACTERS]}")
        return reply["answer"]

    def end(self) -> None:
        atexit.unregister(self.end)
        self._process.kill()
        self._process.wait()
        self._log.close()
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.close()


@cache
def _idle_workers(backend: Backend) -> queue.SimpleQueue[Worker]:
    """A backend may take minutes to start, so workers outlive the fit that started them."""
    return queue.SimpleQueue()


@contextmanager
def borrow_worker(backend: Backend) -> Iterator[Worker]:
    """An idle worker or a new one. It is kept for later unless the block fails."""
    idle = _idle_workers(backend)
    try:
        worker = idle.get_nowait()
    except queue.Empty:
        worker = Worker(backend)
    if not worker.alive:
        worker.end()
        worker = Worker(backend)
    try:
        yield worker
    except BaseException:
        worker.end()
        raise
    idle.put(worker)
