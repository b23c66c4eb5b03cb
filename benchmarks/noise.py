"""Means, coverage and false discoveries under each kind of noise, on generated problems.

    python benchmarks/noise.py [--draws 4] [--fits 40] [--first-seed 0] [--kinds gamma,red]

Each problem is a random smooth mean in one or two inputs, with 20 to 10,000 rows.
"""

import argparse
import itertools
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import eqdisc

ROWS = (20, 100, 1000, 10_000)
EVALUATIONS = 30_000  # about a second of search, whatever else the machine is doing
FORMS = ("a*exp(b*x)", "a + b*x", "a*x**b*z", "a*z/(b + x)")
LOGISTIC = "1/(1 + exp(a - 4*b*x))"
MEMORY, INPUT_ERROR, COPIES = 0.8, 0.15, 200


def red(rng, shape):
    noise = lfilter(
        [np.sqrt(1 - MEMORY**2)], [1, -MEMORY], rng.normal(size=(shape[0], shape[1] + 99))
    )
    return noise[:, 99:]


def slips(rng, mean):
    y = mean + 0.05 * mean.mean() * rng.normal(size=mean.shape)
    y[0, rng.choice(y.shape[1], max(y.shape[1] // 50, 1), replace=False)] *= 10  # the fitted copy
    return y


def rounded(rng, mean):
    y = mean * (1 + 1e-5 * rng.normal(size=mean.shape))
    return np.round(y, 5 - int(np.log10(mean.max())))


# Each gives independent copies of the measurements, from as many copies of the true mean.
KINDS: dict[str, Callable] = {
    "gaussian": lambda rng, m: m + 0.1 * m.mean() * rng.normal(size=m.shape),
    "relative": lambda rng, m: m * (1 + 0.15 * rng.normal(size=m.shape)),
    "student": lambda rng, m: m + 0.05 * m.mean() * rng.standard_t(3, m.shape),
    "slips": slips,
    "gamma": lambda rng, m: m * rng.gamma(1.5, 1 / 1.5, m.shape),
    "lognormal": lambda rng, m: m * rng.lognormal(-0.32, 0.8, m.shape),
    "zeros": lambda rng, m: (rng.random(m.shape) < 0.3) * rng.exponential(m / 0.3),
    "counts": lambda rng, m: rng.poisson(m).astype(float),
    "yes or no": lambda rng, m: 1.0 * (rng.random(m.shape) < m),
    "red": lambda rng, m: m + 0.1 * m.mean() * red(rng, m.shape),
    "rounded": rounded,
    "input errors": lambda rng, m: m + 0.1 * m.mean() * rng.normal(size=m.shape),
    "far origin": lambda rng, m: m + 0.1 * m.mean() * rng.normal(size=m.shape),
}


class Problem(NamedTuple):
    form: str
    truth: dict
    measured: pd.DataFrame
    exact: pd.DataFrame
    mean: np.ndarray
    copies: np.ndarray
    settings: dict


def draw(kind, rows, seed):
    rng = np.random.default_rng([seed, rows, list(KINDS).index(kind)])
    form = LOGISTIC if kind == "yes or no" else FORMS[seed % len(FORMS)]
    truth = {"a": rng.uniform(2, 4), "b": rng.uniform(0.5, 1.2)}
    x = np.linspace(0.3, 3, rows) if kind == "red" else rng.uniform(0.3, 3, rows)
    exact = pd.DataFrame({"x": x, "z": rng.uniform(1, 2, rows)})
    mean = exact.eval(form, local_dict={}, resolvers=[truth]).to_numpy()
    measured, settings = exact, {}
    if kind == "input errors":
        measured = exact.assign(x=np.abs(x + INPUT_ERROR * rng.normal(size=rows)))
        settings = {"x_error": {"x": INPUT_ERROR}}
    if kind == "far origin":
        measured = exact = exact.assign(x=x + 1990)
        form = form.replace("*x", "*(x - 1990)").replace("+ x", "+ x - 1990")
    copies = KINDS[kind](rng, np.tile(mean, (COPIES, 1)))
    return Problem(form, truth, measured, exact, mean, copies, settings)


def covered(equation, problem):
    """The share of new measurements that lie in their 95% intervals."""
    if equation.uncertainty is None:
        return np.nan
    low, high = equation.predict_interval(problem.measured)
    return np.mean((problem.copies[1:] >= low) & (problem.copies[1:] <= high))


def search(kind, rows, seed):
    problem = draw(kind, rows, seed)
    budget = {"time_limit": None, "max_evaluations": EVALUATIONS, "random_state": seed}
    best = eqdisc.discover(problem.measured, problem.copies[0], **budget, **problem.settings).best
    error = problem.copies[1:].mean(axis=1).std()
    if kind == "input errors":
        error = np.hypot(
            error, INPUT_ERROR * problem.mean.std() / problem.exact.x.std() / rows**0.5
        )
    miss = abs(np.mean(best.predict(problem.exact) - problem.mean))
    return {
        "mean within 3 errors": float(miss < 3 * error),
        "new row covered": covered(best, problem),
    }


def fit(kind, rows, seed):
    problem = draw(kind, rows, seed)
    fitted = eqdisc.fit_formula(
        problem.form, problem.measured, problem.copies[0], start=problem.truth, **problem.settings
    )
    if fitted.uncertainty is None:
        return {}
    low, high = fitted.predict_interval(problem.exact, noise=False)
    return {"curve covered": np.mean((low <= problem.mean) & (problem.mean <= high))}


def pure_noise(kind, rows, seed):
    rng = np.random.default_rng([seed, rows])
    y = red(rng, (1, rows))[0] if kind == "pure red" else rng.normal(size=rows)
    table = {"t": np.arange(float(rows)), "z": rng.uniform(1, 2, rows)}
    result = eqdisc.discover(
        table, y, time_limit=None, max_evaluations=EVALUATIONS, random_state=seed
    )
    return {"constant": float(not eqdisc.expr.inputs_of(result.best.expr))}


def measure(task):
    work, kind, rows, seed = task
    warnings.simplefilter("ignore")
    return {"kind": kind, "rows": rows, **work(kind, rows, seed)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=4, help="searches of each kind and size")
    parser.add_argument("--fits", type=int, default=40, help="fits of the true form, likewise")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--kinds", default=",".join([*KINDS, "pure white", "pure red"]))
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--detail", action="store_true", help="give each kind at each size")
    args = parser.parse_args()
    tasks = []
    for kind, rows in itertools.product(args.kinds.split(","), ROWS):
        counts = (
            {search: args.draws, fit: args.fits} if kind in KINDS else {pure_noise: 3 * args.draws}
        )
        tasks += [
            (work, kind, rows, args.first_seed + i) for work, n in counts.items() for i in range(n)
        ]
    with ProcessPoolExecutor(args.jobs) as pool:
        runs = pd.DataFrame(pool.map(measure, tasks))
    figures = runs.drop(columns=["kind", "rows"])
    for by in ([runs.kind, runs.rows],) * args.detail + (runs.kind, runs.rows):
        print(figures.groupby(by, sort=False).mean().round(3).to_string(na_rep=""), end="\n\n")
    print(figures.agg(["mean", "count"]).round(3).to_string())


if __name__ == "__main__":
    main()
