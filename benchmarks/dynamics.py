"""`discover_ode` beside pysindy's weak and ensemble methods, on records as they are really kept.

    python benchmarks/dynamics.py [--draws 5] [--seed 0] [--jobs 2]
    python benchmarks/dynamics.py --million

Each draw is a fresh system with random terms and constants. A recovery is exact if every rate has
just the true terms, each within 10%. pysindy fits a grid of settings and is tuned with the truth
in hand: by the one setting that does best on each kind, and by the best for each single record.
"""

import argparse
import itertools
import time
import warnings
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import sympy
from eqdisc_dynamics import discover_ode
from measuring import gauge
from scipy.integrate import odeint
from scipy.signal import savgol_filter

x, y, z, u = SYMBOLS = sympy.symbols("x y z u")
SETTINGS = list(
    itertools.product(("weak", "ensemble", "both"), (2, 3), (0.03, 0.1, 0.3), (False, True))
)


class Case(NamedTuple):
    rates: list
    times: list
    runs: list
    forcing: list | None = None


def solve(rates, start, t, held=0.0):
    function = sympy.lambdify([SYMBOLS[: len(rates)], u], rates)
    return odeint(lambda s, _: function(s, held), start, t, rtol=1e-10, atol=1e-14, mxstep=10**5)


def noisy(rng, states, share):
    return states + share * states.std(axis=0) * rng.normal(size=states.shape)


def predation(rng):
    a, b, c, d, e = rng.uniform(0.4, 1.4, 5)
    return [a * x - b * x * y - rng.integers(2) * 0.15 * e * x**2, c * x * y - d * y]


def long(rng):
    rates, t = predation(rng), np.linspace(0, 40, 50_000)
    return Case(rates, [t], [noisy(rng, solve(rates, rng.uniform(2, 3, 2), t), 0.1)])


def held(rng):
    a, b = rng.uniform(0.3, 0.8, 2)
    rates, t = (
        [a * u - b * x ** rng.integers(1, 3) - rng.integers(2) * 0.2 * x * u],
        np.arange(300.0),
    )
    rain, level = np.repeat(rng.exponential(2, 300), rng.integers(1, 6))[:300], [np.ones(1)]
    for value in rain[:-1]:
        level.append(solve(rates, level[-1], t[:2], value)[-1])
    return Case(rates, [t], [noisy(rng, np.array(level), 0.02)], [rain[:, None]])


def short(rng):
    rates = predation(rng)
    times = [np.sort(rng.choice(12, rng.integers(3, 7), replace=False)) * 0.2 for _ in range(80)]
    runs = [solve(rates, rng.uniform(0.5, 3, 2), t) for t in times]
    return Case(rates, times, [run * rng.normal(1, 0.01, run.shape) for run in runs])


def stiff(rng):
    slow, middle, fast = 10 ** rng.uniform([-2, 1, 4], [-1, 3, 7])
    flows = [slow * x, fast * y ** rng.integers(1, 3), middle * y * z * rng.integers(2)]
    rates = [flows[2] - flows[0], flows[0] - flows[1] - flows[2], flows[1]]
    t = np.append(0, np.geomspace(0.01 / fast, 5 / slow, 200))
    return Case(rates, [t] * 3, [solve(rates, rng.uniform(0, [2, 1e-3, 1]), t) for _ in range(3)])


def position(rng):
    a, b, c = rng.uniform(0.3, 1.2, 3)
    rate = [b * y - b * x**2 * y, -0.3 * b * y - c * x**3, -0.3 * b * y][
        rng.integers(3)
    ] - 2 * a * x
    t = np.linspace(0, 25, 600)
    return Case([y, rate], [t], [noisy(rng, solve([y, rate], [2, 0], t)[:, :1], 0.02)])


def driven(rng):
    a, b, c = rng.uniform(0.4, 1.2, 3)
    rates = [[b * y - a * x, -c * x], [a * x - b * x**3], [b * y - a * x**3, -c * x]][
        rng.integers(3)
    ]
    function, count, step = sympy.lambdify([SYMBOLS[: len(rates)]], rates), len(rates), 0.02
    now, sizes, states = np.zeros((count, 4)), rng.uniform(0.3, 0.8, (count, 1)), []
    for _ in range(15_000):  # Heun's steps, of four runs at once
        kick, first = sizes * step**0.5 * rng.normal(size=now.shape), np.array(function(now))
        now = now + step / 2 * (first + function(now + step * first + kick)) + kick
        states.append(now)
    runs = [noisy(rng, run, 0.1) for run in np.moveaxis(states[::10], -1, 0)]
    return Case(rates, [np.arange(1500) * 10 * step] * 4, runs)


KINDS = (long, held, short, stiff, position, driven)


def is_exact(found, rates):
    ours, theirs = (
        {
            (state, term): float(factor)
            for state, rate in enumerate(own)
            for term, factor in sympy.expand(rate).as_coefficients_dict().items()
            if factor
        }
        for own in (found, rates)
    )
    return ours.keys() == theirs.keys() and all(abs(ours[k] / theirs[k] - 1) < 0.1 for k in ours)


def with_eqdisc(case):
    names = list("xyz"[: case.runs[0].shape[1]])
    system = discover_ode(case.times, case.runs, names=names, forcing=case.forcing)
    known = {"x": x, "y": y, "z": z, "x_t": y, "u0": u}
    return [
        e.sympy().replace(lambda s: s.is_Symbol, lambda s: known.get(s.name, s))
        for e in system.equations
    ]


def with_pysindy(case, method, degree, threshold, normalise):
    import pysindy

    runs, t = case.runs, case.times[0]
    if runs[0].shape[1] < len(case.rates):  # it is told of the missing state, and given it
        runs = [np.hstack([run, savgol_filter(run, 21, 4, 1, t[1], axis=0)]) for run in runs]
    library = pysindy.PolynomialLibrary(degree)
    optimiser = pysindy.STLSQ(threshold, alpha=1e-6, normalize_columns=normalise)
    if method != "ensemble":
        library = pysindy.WeakPDELibrary(library, spatiotemporal_grid=t, K=200)
    if method != "weak":
        optimiser = pysindy.EnsembleOptimizer(optimiser, bagging=True, n_models=20)
    smooths = len(t) > 250 and not case.forcing
    slopes = pysindy.SmoothedFiniteDifference() if smooths else pysindy.FiniteDifference()
    names = [*"xyz"[: len(case.rates)], *"u" * bool(case.forcing)]
    model = pysindy.SINDy(optimiser, library, slopes)
    model.fit(runs, case.times, u=case.forcing, feature_names=names)
    return model.coefficients(), model.get_feature_names()


def trial(kind, seed):
    """Whether eqdisc and each setting of pysindy recover one fresh system, and their seconds."""
    warnings.simplefilter("ignore")
    case = kind(np.random.default_rng([seed, KINDS.index(kind)]))
    started = time.perf_counter()
    found = with_eqdisc(case)
    outcomes = {"eqdisc": (time.perf_counter() - started, is_exact(found, case.rates))}
    for setting in SETTINGS:
        np.random.seed(seed)  # noqa: NPY002 - pysindy draws from the global generator
        started = time.perf_counter()
        try:
            factors, names = with_pysindy(case, *setting)
        except ValueError, IndexError:  # the weak form needs runs of one length
            factors, names = [], []
        seconds = time.perf_counter() - started
        terms = [sympy.sympify(name.replace(" ", "*").replace("^", "**")) for name in names]
        found = [sum(f * term for f, term in zip(row, terms, strict=True) if f) for row in factors]
        outcomes[setting] = seconds, is_exact(found, case.rates)
    return outcomes


def warm_up():
    """Load the compiled kernels and both libraries, which is not timed."""
    trial(held, 10**6)
    discover_ode(np.arange(30.0), np.tanh(np.arange(30.0) / 9) ** 1.3, time_limit=1)


def compare(draws, seed, jobs):
    trials, rows = list(itertools.product(KINDS, range(seed, seed + draws))), defaultdict(list)
    with ProcessPoolExecutor(jobs, initializer=warm_up) as pool:
        for (kind, _), found in zip(
            trials, pool.map(trial, *zip(*trials, strict=True)), strict=True
        ):
            rows[kind.__name__].append([found[key] for key in ("eqdisc", *SETTINGS)])
    print(
        "kind      eqdisc  seconds | pysindy: by kind  by record  seconds: all settings  the best"
    )
    table = {}
    for name, own in rows.items():
        seconds, exact = np.moveaxis(np.array(own, float), -1, 0)
        best = 1 + exact[:, 1:].sum(axis=0).argmax()
        ours = exact[:, 0].sum(), seconds[:, 0].sum()
        theirs = exact[:, best].sum(), exact[:, 1:].any(axis=1).sum()
        table[name] = (*ours, *theirs, seconds[:, 1:].sum(), seconds[:, best].sum())
    table[f"all {len(trials)}"] = np.sum(list(table.values()), axis=0)
    for name, row in table.items():
        print("{:9}{:7.0f}{:9.1f} |{:17.0f}{:11.0f}{:23.1f}{:10.1f}".format(name, *row))


def million():
    """Lorenz-63 at 5% noise."""
    rates, t = [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z], np.arange(10**6) * 0.01
    case = Case(rates, [t], [noisy(np.random.default_rng(0), solve(rates, [-8, 7, 27], t), 0.05)])
    with_eqdisc(Case(rates, [t[:500]], [case.runs[0][:500]]))
    with gauge() as reading:
        found = with_eqdisc(case)
    print(found, reading, "exact" if is_exact(found, rates) else "wrong")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=5, help="systems of each kind")
    parser.add_argument("--seed", type=int, default=0, help="of the first draw")
    parser.add_argument("--jobs", type=int, default=1, help="records at a time")
    parser.add_argument("--million", action="store_true", help="time a million points instead")
    args = parser.parse_args()
    million() if args.million else compare(args.draws, args.seed, args.jobs)
