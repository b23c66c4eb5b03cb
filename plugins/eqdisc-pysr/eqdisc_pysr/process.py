"""Starting, reusing and ending worker processes."""

import atexit
import json
import os
import queue
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from eqdisc import MethodError

_ACTIVATE = 'for f in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$f" >&2; done; exec "$@"'


class Worker:
    def __init__(self, python: str, threads: int) -> None:
        command = [python, str(Path(__file__).with_name("worker.py"))]
        env = os.environ | dict.fromkeys(
            ["JULIA_NUM_THREADS", "PYTHON_JULIACALL_THREADS"], str(threads)
        )
        prefix = Path(python).absolute().parent.parent
        # conda's Julia finds its packages through these scripts.
        if os.name == "posix" and any(prefix.glob("etc/conda/activate.d/*.sh")):
            command = ["bash", "-c", _ACTIVATE, "bash", *command]
            env |= {"CONDA_PREFIX": str(prefix), "JULIA_PKG_OFFLINE": "true"}
            env["PATH"] = os.pathsep.join([str(prefix / "bin"), env.get("PATH", "")])
        self.warmed: set[tuple[str, ...]] = set()
        """The sets of operators that Julia has compiled."""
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

    def send(self, request: dict[str, Any]) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # `receive` will say why it ended
            print(json.dumps(request), file=self._process.stdin, flush=True)

    def receive(self, seconds: float | None) -> list[str] | None:
        """The equations of the last request, or None if they are not ready in time."""
        try:
            line = self._answers.get(timeout=seconds)
        except queue.Empty:
            return None
        if not line:
            self._log.seek(0)
            last = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
            raise MethodError(f"PySR's process ended: {''.join(last) or 'it gave no reason'}")
        answer = json.loads(line)
        if "error" in answer:
            raise MethodError(f"PySR failed: {answer['error'][:500]}")
        return answer["equations"]

    def end(self) -> None:
        atexit.unregister(self.end)
        self._process.kill()
        self._process.wait()
        self._log.close()
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.close()


@cache
def _idle_workers(python: str, threads: int) -> queue.SimpleQueue[Worker]:
    """Julia takes minutes to start, so workers outlive the fit that started them."""
    return queue.SimpleQueue()


@contextmanager
def borrow_worker(python: str, threads: int) -> Iterator[Worker]:
    """An idle worker or a new one. It is kept for later unless the block fails."""
    idle = _idle_workers(python, threads)
    try:
        worker = idle.get_nowait()
    except queue.Empty:
        worker = Worker(python, threads)
    if not worker.alive and worker.warmed:
        worker.end()
        worker = Worker(python, threads)
    try:
        yield worker
    except BaseException:
        worker.end()
        raise
    idle.put(worker)
