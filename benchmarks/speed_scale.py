"""How time and memory grow with rows and columns."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet
from measuring import apart, command, gauge, seconds, worked_example

import eqdisc

REGIMES = {
    "a ramp": lambda X: 20 * np.maximum(X[:, 0] - 3.09, 0),
    "a jump": lambda X: 2.0 * (X[:, 1] > 3.09),
    "a flag": lambda X: 3 * X[:, 0] * X[:, 2],
}


def _fit(count, width, noise, method):
    eqdisc.discover(*worked_example(300), method=method)
    X, y = worked_example(count, noise, width)
    with gauge() as reading:
        best = eqdisc.discover(X, y, method=method).best
    return {"method": method, "rows": count, "columns": width, **reading, "pick": str(best)[:70]}


def rows():
    """the worked example at 1% noise; MB is beyond the caller's arrays"""
    return [apart(_fit, 10**k, 2, 0.01, m) for m in ("hybrid", "stlsq") for k in (5, 6, 7)]


def columns():
    """the same, with irrelevant columns"""
    return [apart(_fit, 10_000, width, 0.01, "hybrid") for width in (10, 100, 1000)]


def threads():
    """the same 150,000 candidates, on a law that is not found"""
    X, y = worked_example(1000, columns=3)
    y = np.sin(2 * np.exp(np.sin(y))) * np.cos(X[:, 2] * np.tanh(y))
    eqdisc.discover(X, y, max_evaluations=5000)
    search = partial(eqdisc.discover, X, y, time_limit=None, max_evaluations=150_000)
    times = {count: seconds(partial(search, n_jobs=count), 3) for count in (1, 2)}
    return [{"threads": k, "seconds": v, "times": times[1] / v} for k, v in times.items()]


def groups():
    """a million noisy rows in 200 groups, given 3 s"""
    eqdisc.discover(*worked_example(300))
    X, y = worked_example(10**6, 0.01)
    site = np.arange(len(y)) % 200
    search = partial(eqdisc.discover, X, y * (1 + site / 100), groups=site, time_limit=3)
    return [{"seconds": seconds(search)}]


def regimes():
    """the same on ten million rows, 0.1% of which follow another law"""
    X, clean = worked_example(10**7, columns=3)
    X[:, 2] = X[:, 2] > 3.09
    noise = np.random.default_rng(2).normal(0, 0.0165, len(clean))
    for name, regime in REGIMES.items():
        extra = regime(X)
        with gauge() as reading:
            best = eqdisc.discover(X, clean + extra + noise).best
        left = (best.predict(X) - clean - extra)[extra != 0]
        explained = 1 - np.mean(left**2) / np.mean(extra[extra != 0] ** 2)
        yield {"regime": name, **reading, "explained": explained, "pick": str(best)[:120]}


def streaming():
    """commands on files of the worked example with six columns; MB is the whole process"""
    X, y = worked_example(10**6, 0.01, 5)
    block = pyarrow.Table.from_pandas(pd.DataFrame(X).add_prefix("x").assign(y=y))
    writers = {"csv": pyarrow.csv.CSVWriter, "parquet": pyarrow.parquet.ParquetWriter}
    for ending, millions in (("csv", 3), ("csv", 15), ("parquet", 3), ("parquet", 30)):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"t.{ending}")
            with writers[ending](str(path), block.schema) as writer:
                for _ in range(millions):
                    writer.write_table(block)
            size = {
                "file": path.name,
                "rows": millions * 10**6,
                "file MB": path.stat().st_size // 10**6,
            }
            yield size | command(f"fit {path.name} --target y -o m.json", folder)
            yield size | command(f"predict m.json {path.name} -o p.csv", folder)
