"""Time each feature through Python, the estimator and the CLI, on a small table and a large one."""

import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import eqdisc
from eqdisc_report import plots

FORMULA = "k*a*exp(p*b)"


def features(frame, folder):
    def search(**settings):
        return lambda: eqdisc.discover(plain, "y", **settings)

    def command(line):
        words = [sys.executable, "-m", "eqdisc", *line.split()]
        return lambda: subprocess.run(words, cwd=folder, check=True, capture_output=True)

    plain = frame.drop(columns="site")
    plain.to_parquet(folder / "t.parquet")
    result, fitted = search()(), eqdisc.fit_formula(FORMULA, plain, "y")
    result.save(folder / "m.json")
    return {
        "discover": search(),
        "discover, stlsq": search(method="stlsq"),
        "with units": search(units={"a": "m", "b": "", "y": "m"}),
        "with a template": search(template="f(a)*g(b)"),
        "with constraints": search(constraints=["y > 0", "increasing(a)"]),
        "with a holdout": search(holdout=0.2),
        "with groups": lambda: eqdisc.discover(frame, "y", groups="site"),
        "estimator": lambda: eqdisc.EquationRegressor().fit(plain[["a", "b"]], plain.y),
        "fit_formula": lambda: eqdisc.fit_formula(FORMULA, plain, "y"),
        "fit_formula, groups": lambda: eqdisc.fit_formula(FORMULA, frame, "y", groups="site"),
        "refit": lambda: fitted.refit(plain),
        "bootstrap of 3": lambda: eqdisc.bootstrap(plain, "y", resamples=3),
        "predict": lambda: fitted.predict(plain),
        "predict_interval": lambda: fitted.predict_interval(plain),
        "plot_residuals": lambda: plots.image(plots.plot_residuals(fitted, plain), "png"),
        "report": lambda: result.report(folder / "r.html", plain, "y"),
        "eqdisc fit": command("fit t.parquet --target y"),
        "eqdisc predict": command("predict m.json t.parquet -o p.csv"),
        "eqdisc export": command("export m.json --format fortran"),
    }


def main():
    warnings.simplefilter("ignore", eqdisc.ExtrapolationWarning)
    seconds = {}
    for rows in (200, 1_000_000):
        rng = np.random.default_rng(0)
        frame = pd.DataFrame({"a": rng.uniform(1, 3, rows), "b": rng.uniform(1, 3, rows)})
        frame = frame.assign(y=2.7 * frame.a * np.exp(-0.6 * frame.b), site=np.arange(rows) % 4)
        with tempfile.TemporaryDirectory() as folder:
            for name, feature in features(frame, Path(folder)).items():
                started = time.perf_counter()
                feature()
                seconds.setdefault(f"{rows:,} rows", {})[name] = time.perf_counter() - started
    print(pd.DataFrame(seconds).round(3))


if __name__ == "__main__":
    main()
