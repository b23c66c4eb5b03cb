"""`discover_ode` beside pysindy's weak and ensemble methods, on records as they are really kept.

    python benchmarks/dynamics.py [--draws 5] [--seed 0] [--jobs 2]
    python benchmarks/dynamics.py --million

Each draw is a fresh system with random terms and constants. A recovery is exact if every rate has
just the true terms, each within 10%. pysindy fits 48 settings, and is tuned with the truth in hand:
by the one setting that does best on each kind, and by the best for each single record.
"""

import argparse
import itertools
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import pysindy
import sympy
from eqdisc_dynamics import discover_ode
from measuring import gauge
from scipy.integrate import odeint
from scipy.signal import savgol_filter

x, y, z, u = SYMBOLS = sympy.symbols("x y z u")
DEGREES = (2, 3)
OPTIMISERS = list(itertools.product((False, True), (0.03, 0.1, 0.3), (False, True)))
"""Whether it is an ensemble, the threshold, and whether the columns are normalised."""
ROW = "{:9}{:7.0f}{:9.1f} |{:17.0f}{:11.0f}{:9.1f}"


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
    rates, t = predation(rng), np.linspace(0, 40, 20_000)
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


class Features(pysindy.STLSQ):
    """Keeps the regression that pysindy sets up, so that tuning need not set it up again."""

    def fit(self, x, y):
        self.problem = x, y
        return super().fit(x, y)


def pysindy_problem(case, weak, degree):
    """The library's columns, the rates, and the terms."""
    runs, t = case.runs, case.times[0]
    if runs[0].shape[1] < len(case.rates):  # it is told of the missing state, and given it
        runs = [np.hstack([run, savgol_filter(run, 21, 4, 1, t[1], axis=0)]) for run in runs]
    library = pysindy.PolynomialLibrary(degree)
    if weak:
        # Its default window, widened to span any gap, on which it would fail.
        reach = max(np.ptp(t) / 20, 1.01 * np.diff(t).max())
        library = pysindy.WeakPDELibrary(library, spatiotemporal_grid=t, K=200, H_xt=reach)
    smooths = len(t) > 250 and not case.forcing
    slopes = pysindy.SmoothedFiniteDifference() if smooths else pysindy.FiniteDifference()
    names = [*"xyz"[: len(case.rates)], *"u" * bool(case.forcing)]
    model = pysindy.SINDy(Features(max_iter=1), library, slopes)
    model.fit(runs, case.times, u=case.forcing, feature_names=names)
    return *model.optimizer.problem, model.get_feature_names()


def timed(function, *args):
    started = time.perf_counter()
    return function(*args), time.perf_counter() - started


def trial(kind, seed):
    """For eqdisc and each setting of pysindy, whether it recovers a fresh system; and seconds."""
    warnings.simplefilter("ignore")
    case = kind(np.random.default_rng([seed, KINDS.index(kind)]))
    found, ours = timed(with_eqdisc, case)
    exact, theirs = [is_exact(found, case.rates)], 0.0
    np.random.seed(seed)  # noqa: NPY002 - pysindy draws from the global generator
    for weak, degree in itertools.product((True, False), DEGREES):
        if weak and len({t.tobytes() for t in case.times}) > 1:  # it takes one grid for all runs
            exact += [False] * len(OPTIMISERS)
            continue
        (columns, rates, names), seconds = timed(pysindy_problem, case, weak, degree)
        terms = [sympy.sympify(name.replace(" ", "*").replace("^", "**")) for name in names]
        theirs += seconds
        for bagged, threshold, normalise in OPTIMISERS:
            optimiser = pysindy.STLSQ(threshold, alpha=1e-6, normalize_columns=normalise)
            if bagged:
                optimiser = pysindy.EnsembleOptimizer(optimiser, bagging=True, n_models=10)
            theirs += timed(optimiser.fit, columns, rates)[1]
            sums = [sympy.Add(*(row * terms)[row != 0]) for row in np.asarray(optimiser.coef_)]
            exact.append(is_exact(sums, case.rates))
    return exact, ours, theirs


def warm_up():
    """Load the compiled kernels, which is not timed."""
    discover_ode(np.arange(30.0), np.tanh(np.arange(30.0) / 9) ** 1.3, time_limit=1)


def compare(draws, seed, jobs):
    seeds, table = range(seed, seed + draws), {}
    print("kind      eqdisc  seconds | pysindy: by kind  by record  seconds")
    with ProcessPoolExecutor(jobs, initializer=warm_up) as pool:
        trials = {kind: [pool.submit(trial, kind, own) for own in seeds] for kind in KINDS}
        for kind, own in trials.items():
            exact, ours, theirs = map(np.array, zip(*(one.result() for one in own), strict=True))
            peer = exact[:, 1:].sum(axis=0).max(), exact[:, 1:].any(axis=1).sum(), theirs.sum()
            table[kind] = exact[:, 0].sum(), ours.sum(), *peer
            print(ROW.format(kind.__name__, *table[kind]), flush=True)
    print(ROW.format(f"all {draws * len(KINDS)}", *np.sum(list(table.values()), axis=0)))


def million():
    """Lorenz-63 at 5% noise."""
    rates, t = [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z], np.arange(10**6) * 0.01
    case = Case(rates, [t], [noisy(np.random.default_rng(0), solve(rates, [-8, 7, 27], t), 0.05)])
    with_eqdisc(Case(rates, [t[:500]], [case.runs[0][:500]]))
    with gauge() as reading:
        found = with_eqdisc(case)
    print(*found, sep="\n")
    print(
        "exact:" if is_exact(found, rates) else "wrong:", "{seconds} s, {MB} MB".format(**reading)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=5, help="systems of each kind")
    parser.add_argument("--seed", type=int, default=0, help="of the first draw")
    parser.add_argument("--jobs", type=int, default=1, help="records at a time")
    parser.add_argument("--million", action="store_true", help="time a million points instead")
    args = parser.parse_args()
    million() if args.million else compare(args.draws, args.seed, args.jobs)
