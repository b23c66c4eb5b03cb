"""eqdisc beside what a user would do without it, in one run."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import attrs
import numpy as np
import sympy
from measuring import apart, gauge, seconds, worked_example

import eqdisc
from eqdisc.expr import parse

PENDULUM = Path(__file__).parent.parent / "examples" / "pendulum.csv"
FORMULAS = (
    "a**2 - 0.5*b**2 + sin(0.5*a*b)",
    "6.112*exp(17.67*a/(a + 243.5))/b",
    "0.3*a**1.7*log(b/c) + tanh(0.4*c)",
    "1.3*a*b - 0.2*a**2*c + 0.7*b*c**2 - 1.1*a + 0.4",
    "2.5*a*b/c",
)


def start_up():
    """whole commands, against importing sklearn.linear_model"""
    lines = {
        "import": ["-c", "import sklearn.linear_model"],
        "eqdisc --help": ["-m", "eqdisc", "--help"],
        "eqdisc fit": ["-m", "eqdisc", "fit", str(PENDULUM), "--target", "period"],
    }
    times = {
        name: seconds(
            lambda w=words: subprocess.run([sys.executable, *w], capture_output=True, check=True), 5
        )
        for name, words in lines.items()
    }
    hard = ["-m", "eqdisc", "fit", str(PENDULUM.with_name("mercury.csv")), "--target", "p"]
    for name, words in (("an easy law", lines["eqdisc fit"]), ("one that needs a search", hard)):
        with tempfile.TemporaryDirectory() as cache:
            settings = {"env": os.environ | {"NUMBA_CACHE_DIR": cache}, "capture_output": True}
            first = partial(subprocess.run, [sys.executable, *words], check=True, **settings)
            times[f"first fit, {name}"] = seconds(first)
    return [{"command": k, "seconds": v, "ratio": v / times["import"]} for k, v in times.items()]


def predict():
    """a million rows, against sympy's lambdify on numpy; in milliseconds"""
    X = np.random.default_rng(0).uniform(1, 3, (10**6, 3))
    schema = eqdisc.Schema(tuple(eqdisc.Variable(name, 1, 3) for name in "abc"))
    for text in FORMULAS:
        equation = eqdisc.Equation(parse(text, "abc"), schema)
        symbols = {symbol.name: symbol for symbol in equation.sympy().free_symbols}
        theirs = sympy.lambdify([symbols.get(n, sympy.Dummy()) for n in "abc"], equation.sympy())
        for layout, data in (("array", X), ("columns", dict(zip("abc", X.T.copy(), strict=True)))):
            columns = X.T if layout == "array" else data.values()
            ours = 1e3 * seconds(lambda e=equation, d=data: e.predict(d), 15)
            peer = 1e3 * seconds(lambda f=theirs, c=columns: f(*c), 15)
            yield {
                "formula": text,
                "given": layout,
                "ours": ours,
                "lambdify": peer,
                "times": peer / ours,
            }


def _matrix(X):
    """The depth-2 library, standardised, as one would build it with numpy."""
    schema = eqdisc.Schema((eqdisc.Variable("a"), eqdisc.Variable("b")))
    terms = eqdisc.default_registry().libraries["polysine"](depth=2).terms(schema)
    matrix = np.empty((len(X), len(terms)), order="F")
    for column, term in zip(matrix.T, terms, strict=True):
        column[:] = eval(
            eqdisc.expr.to_text(term, "ab"), {"a": X[:, 0], "b": X[:, 1], "sin": np.sin}
        )
        column -= column.mean()
        column /= column.std()
    return matrix


def _backend(method, X, y):
    import eqdisc_stlsq
    import pysindy
    from sklearn import linear_model

    matrix, y = _matrix(X), (y - y.mean()) / y.std()
    if method == "ols":
        linear_model.LinearRegression(fit_intercept=False).fit(matrix, y)
    elif method == "lasso":
        linear_model.lars_path(matrix, y, method="lasso")
    elif method == "rvm":
        linear_model.ARDRegression(fit_intercept=False).fit(matrix, y)
    else:  # a third of the thresholds that eqdisc sweeps, at one of its two ridges
        for threshold in eqdisc_stlsq.Stlsq().thresholds[::3]:
            pysindy.STLSQ(threshold, 1e-13 * len(y), unbias=False).fit(matrix, y)


def _sparse(method, ours):
    warnings.simplefilter("ignore")
    X, y = worked_example(10**6, 0.01)
    X[:, 1] /= 2  # so that the library holds the sine

    def work(X, y):
        return eqdisc.discover(X, y, method=method).best if ours else _backend(method, X, y)

    work(X[:500], y[:500])
    with gauge() as reading:
        best = work(X, y)
    return reading | {"pick": str(best)[:60]}


def sparse():
    """a million rows at 1% noise, against building the matrix and calling the backend"""
    for method in ("ols", "lasso", "rvm", "stlsq"):
        ours, peer = apart(_sparse, method, True), apart(_sparse, method, False)
        ratios = {"times": peer["seconds"] / ours["seconds"], "memory": ours["MB"] / peer["MB"]}
        yield (
            {"method": method, "peer seconds": peer["seconds"], "peer MB": peer["MB"]}
            | ratios
            | ours
        )


@attrs.frozen
class _Timed:
    """A regressor that adds up the time spent inside another."""

    regressor: eqdisc.Regressor
    spent: list[float] = attrs.field(factory=list)

    def propose(self, problem, run):
        started = time.perf_counter()
        for proposal in self.regressor.propose(problem, run):
            self.spent.append(time.perf_counter() - started)
            yield proposal
            started = time.perf_counter()
        self.spent.append(time.perf_counter() - started)


def overhead():
    """the host's time as a share of the method's, on a law that none of them finds"""
    X, y = worked_example(1000, 0.01, 3)
    y, regressors = y * np.floor(2 * X[:, 2]), eqdisc.default_registry().regressors
    for name in ("hybrid", "gplearn", "eql", "strech", "metamodel"):
        for limit in (2, 10) if name in regressors else ():
            eqdisc.discover(X, y, method=name, time_limit=0.2)
            timed = _Timed(regressors[name]())
            total = seconds(lambda t=timed, s=limit: eqdisc.discover(X, y, method=t, time_limit=s))
            yield {
                "method": name,
                "limit": limit,
                "seconds": total,
                "host": total / sum(timed.spent) - 1,
            }
