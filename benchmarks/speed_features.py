"""Each feature through Python, the estimator and the CLI, on a small table and a large one."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from eqdisc_dynamics import discover_ode
from eqdisc_fields import discover_field, subgrid_stress
from measuring import command, seconds

import eqdisc
from eqdisc_report import plots

FORMULA = "k*a*exp(p*b)"
COMMANDS = (
    "fit t.parquet --target y",
    "fit t.csv --target y",
    "fit t.parquet --target y --method stlsq",
    f"fit t.parquet --target y --formula {FORMULA}",
    "refit m.json t.parquet",
    "compare t.parquet --target y --methods hybrid,rvm",
    "bootstrap t.parquet --target y --resamples 3",
    "predict m.json t.parquet -o p.csv",
    "export m.json --format fortran",
    "plot front m.json -o f.png",
    "ode s.csv --time t",
    "field f.nc --target tau_xy --inputs u,v --periodic x,y",
)


def _series_and_field(rows):
    """A damped oscillator, and the subgrid stress of a smooth flow, with about that many points."""
    t = np.linspace(0, rows / 20, rows)
    series = pd.DataFrame({"t": t, "p": np.cos(t), "q": np.sin(t)})
    series[["p", "q"]] *= np.exp(-2 * t / t[-1])[:, None]
    axis = np.linspace(0, 2 * np.pi, max(round(rows**0.5), 32), endpoint=False)
    x, y = (xr.DataArray(axis, {name: axis}) for name in "xy")
    flow = xr.Dataset({"u": np.sin(y + np.cos(x)), "v": np.cos(2 * x + np.sin(y))})
    return series, subgrid_stress(flow, 0.1, "gaussian", periodic=["x", "y"])


def _features(frame, folder):
    def search(**settings):
        return lambda: eqdisc.discover(plain, "y", **settings)

    plain = frame.drop(columns="site")
    plain.to_parquet(folder / "t.parquet")
    plain.to_csv(folder / "t.csv", index=False)
    result, fitted = search()(), eqdisc.fit_formula(FORMULA, plain, "y")
    inputs, estimator = plain[["a", "b"]], eqdisc.EquationRegressor()
    result.save(folder / "m.json")
    series, field = _series_and_field(len(frame))
    series.to_csv(folder / "s.csv", index=False)
    field.to_netcdf(folder / "f.nc")
    return {
        "discover": search(),
        "discover, stlsq": search(method="stlsq"),
        "with units": search(units={"a": "m", "b": "", "y": "m"}),
        "with a template": search(template="f(a)*g(b)"),
        "with constraints": search(constraints=["y > 0", "increasing(a)"]),
        "with a holdout": search(holdout=0.2),
        "with a checkpoint": search(checkpoint=folder / "c.json"),
        "isolated": search(isolate=True),
        "with groups": lambda: eqdisc.discover(frame, "y", groups="site"),
        "estimator fit": lambda: estimator.fit(inputs, plain.y),
        "estimator predict": lambda: estimator.predict(inputs),
        "fit_formula": lambda: eqdisc.fit_formula(FORMULA, plain, "y"),
        "fit_formula, groups": lambda: eqdisc.fit_formula(FORMULA, frame, "y", groups="site"),
        "refit": lambda: fitted.refit(plain),
        "compare of 2": lambda: eqdisc.compare(plain, "y", methods=["hybrid", "rvm"]),
        "bootstrap of 3": lambda: eqdisc.bootstrap(plain, "y", resamples=3),
        "predict": lambda: fitted.predict(plain),
        "predict_interval": lambda: fitted.predict_interval(plain),
        "plot_residuals": lambda: plots.image(plots.plot_residuals(fitted, plain), "png"),
        "report": lambda: result.report(folder / "r.html", plain, "y"),
        "discover_ode": lambda: discover_ode("t", series),
        "discover_field": lambda: discover_field(
            field, "tau_xy", inputs=["u", "v"], periodic=["x", "y"]
        ),
    } | {f"eqdisc {line}": lambda line=line: command(line, folder) for line in COMMANDS}


def features():
    """seconds, on an exact law in two inputs"""
    times = {}
    for rows in (200, 200, 1_000_000):  # the first round only loads libraries and kernels
        rng = np.random.default_rng(0)
        frame = pd.DataFrame({"a": rng.uniform(1, 3, rows), "b": rng.uniform(1, 3, rows)})
        frame = frame.assign(y=2.7 * frame.a * np.exp(-0.6 * frame.b), site=np.arange(rows) % 4)
        with tempfile.TemporaryDirectory() as folder:
            for name, feature in _features(frame, Path(folder)).items():
                times.setdefault(name, {"feature": name})[f"{rows:,} rows"] = seconds(feature)
    return list(times.values())
