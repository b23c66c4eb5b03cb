"""SIGTERM, which a cluster sends before it kills a job, taken as Ctrl-C."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

TERMINATED = 128 + signal.SIGTERM
"""The exit status that says so."""


@contextmanager
def sigterm_as_interrupt() -> Iterator[threading.Event]:
    """The event is set if the signal came. A handler that the program has set is left alone."""
    received = threading.Event()

    def interrupt(*_: object) -> None:
        if not received.is_set():  # a second signal must not break the saving
            received.set()
            raise KeyboardInterrupt

    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield received
        return
    signal.signal(signal.SIGTERM, interrupt)
    try:
        yield received
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
