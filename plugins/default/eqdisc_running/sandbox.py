"""Searching in a process of its own, which may crash or be ended with no harm to the caller."""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

import attrs
import cloudpickle

from eqdisc import Run
from eqdisc.columns import Table
from eqdisc.errors import EqdiscError, MethodError
from eqdisc.expr import Expr
from eqdisc.search import Estimate, Findings, Job, Proceed
from eqdisc_running.replay import Replay

_GRACE_SECONDS, _GRACE_SHARE = 3.0, 0.1  # past the limit, before a search is taken to hang
_START_UP_SECONDS = 900.0  # for importing and compiling, which are off the clock
_POLL_SECONDS = 0.2


class Sandbox:
    """One child process, started on first use, and again after it is lost."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def run(self, job: Job, proceed: Proceed) -> Findings[Estimate]:
        """`proceed(job)`, in the child."""
        name, run, picks = job.origin["method"], job.run, list[Expr]()
        portable = attrs.evolve(job, table=Table({}, {}, True), arguments={}, run=run.portable())
        try:
            order = cloudpickle.dumps((portable, proceed))
        except TypeError, pickle.PicklingError:
            return _here(job, proceed)
        kind = "interrupted"
        try:
            kind, content = self._follow(order, run, picks)
        except KeyboardInterrupt:
            run.interrupted = True
        finally:
            status = None if kind in ("done", "raised", "unloadable") else self.close()
        match kind:
            case "unloadable":
                return _here(job, proceed)
            case "done":
                run.spend(content.origin["evaluations"])
                spent = {
                    "seconds": time.monotonic() - run.started,
                    "start_up_seconds": run.start_up_seconds,
                }
                origin = {**content.origin, **{key: round(own, 3) for key, own in spent.items()}}
                return attrs.evolve(content, notes=(*run.notes, *content.notes), origin=origin)
            case "raised":
                raise content
            case "ended":
                raise MethodError(f"{name} crashed: its process ended with status {status}")
        if not picks:
            raise (
                KeyboardInterrupt if run.interrupted else MethodError(f"{name} hung, and was ended")
            )
        if kind == "hung":
            run.note(f"{name} hung, and was ended; this is the best that it had found.")
        return proceed(attrs.evolve(job, method=Replay(picks), regressor=Replay(picks)))

    def _follow(self, order: bytes, run: Run, picks: list[Expr]) -> tuple[str, Any]:
        """Send an order, and act on the child's messages until one that ends the search."""
        grace, starting = _GRACE_SECONDS + _GRACE_SHARE * run.seconds_left, True
        with run.off_the_clock():
            self._send(order)
            kind, content = self._receive(time.monotonic() + _START_UP_SECONDS)
        while kind in ("pick", "paused", "excused"):
            if kind == "pick":
                picks.append(content)
                run.on_pick(content)
            else:
                run.excuse(content)
                starting = kind == "paused"
            kind, content = self._receive(run.deadline + grace + starting * _START_UP_SECONDS)
        return kind, content

    def _send(self, order: bytes) -> None:
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(p or "." for p in sys.path)},
            )
            assert self._process.stdout
            self._inbox = _listen(self._process.stdout, lambda inbox: inbox.put(("ended", None)))
        assert self._process.stdin
        with suppress(OSError):  # its end will be reported
            pickle.dump(order, self._process.stdin)
            self._process.stdin.flush()

    def _receive(self, deadline: float) -> tuple[str, Any]:
        while time.monotonic() < deadline or not self._inbox.empty():
            with suppress(queue.Empty):  # short waits let signals through on Windows too
                return self._inbox.get(timeout=_POLL_SECONDS)
        return "hung", None

    def close(self) -> int | None:
        """End the process, and give its status."""
        process, self._process = self._process, None
        if process is None:
            return None
        assert process.stdin
        with suppress(OSError):
            process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
        process.kill()
        return process.wait()


def _here(job: Job, proceed: Proceed) -> Findings[Estimate]:
    job.run.note("The method could not be sent to a process of its own, so it ran in this one.")
    return proceed(job)


def _listen(
    stream: IO[bytes], at_end: Callable[[queue.SimpleQueue[Any]], None]
) -> queue.SimpleQueue[Any]:
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def read() -> None:
        with stream, suppress(EOFError, pickle.UnpicklingError):
            while True:
                inbox.put(pickle.load(stream))
        at_end(inbox)

    threading.Thread(target=read, daemon=True).start()
    return inbox


def _serve() -> None:
    """The child's side. It ends as soon as its parent closes the pipe, or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    outbox, sending = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)  # what a backend prints must not reach the pipe
    orders = _listen(os.fdopen(os.dup(0), "rb"), lambda _: os._exit(0))

    def send(kind: str, content: Any = None) -> None:
        with sending:
            outbox.write(pickle.dumps((kind, content)))
            outbox.flush()

    while order := orders.get():
        try:
            job, proceed = pickle.loads(order)
        except Exception:
            send("unloadable")
            continue
        run = attrs.evolve(
            job.run,
            deadline=time.monotonic() + job.run.deadline,
            on_pick=lambda pick: send("pick", pick),
            on_pause=lambda: send("paused", 0.0),
            on_excuse=lambda seconds: send("excused", seconds),
        )
        send("excused", 0.0)  # start-up is over
        try:
            send("done", proceed(attrs.evolve(job, run=run)))
        except (EqdiscError, MemoryError) as error:
            send("raised", error)


if __name__ == "__main__":
    _serve()
