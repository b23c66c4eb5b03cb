"""Clocks, memory gauges and data that the speed benchmarks share."""

import multiprocessing
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import psutil


def worked_example(rows, noise=0.0, columns=2):
    """Noise is a share of the target's root mean square, which is about 1.65."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, columns))
    y = X[:, 0] ** 2 - 0.5 * X[:, 1] ** 2 + np.sin(0.5 * X[:, 0] * X[:, 1])
    return X, y + rng.normal(0, 1.65 * noise, rows)


def seconds(work, repeats=1):
    """The median time."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return float(np.median(times))


@contextmanager
def gauge(process=None):
    """Fills a dict with the block's seconds, and the most resident memory that it added."""
    process, reading, done = process or psutil.Process(), {}, threading.Event()
    sizes, started = [process.memory_info().rss], time.perf_counter()

    def watch():
        with suppress(psutil.Error):
            while not done.wait(0.004):
                sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    yield reading
    reading["seconds"] = round(time.perf_counter() - started, 2)
    done.set()
    watcher.join()
    reading["MB"] = round((max(sizes) - sizes[0]) / 1e6)


def apart(function, *args):
    """The function's value in a new process, whose memory holds nothing from earlier runs."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def command(line, folder=None):
    """Run `eqdisc`, and give its reading and its last line."""
    words = [sys.executable, "-m", "eqdisc", *line.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(words, cwd=folder, **pipes) as process, gauge(process) as reading:
        out, err = process.communicate()
    assert process.returncode == 0, err
    return reading | {"printed": "".join(out.splitlines()[-1:])}
