"""Reproduce the findings of the lesson behind the worked example, and draw that page's plots."""

from pathlib import Path

import numpy as np
from eqdisc_polysine import PolySine

import eqdisc
from eqdisc.expr import split_term, terms, to_text
from eqdisc.numerics import evaluate
from eqdisc_report import plots

IMAGES = Path(__file__).parent.parent / "docs" / "img"
SPARSE = {
    "ols": {},
    "lasso": {"alpha": 0.01},
    "rvm": {"evidence": 1},
    "stlsq": {"alpha": 1e-4, "threshold": 0.1},
}
GPLEARN = {
    "population_size": 5000,
    "generations": 50,
    "max_samples": 0.9,
    "parsimony_coefficient": 0.01,
    "function_set": "add,mul,sin",
    "metric": "mean absolute error",
}
RAW = {"polish": False, "time_limit": None}


def leading_terms(equation):
    parts = sorted(terms(equation.expr), key=lambda term: -abs(split_term(term)[0].value))
    names = equation.schema.names
    shown = [
        f"{c.value:.3g} {'*'.join(to_text(f, names) for f in factors)}"
        for c, factors in map(split_term, parts[:3])
    ]
    return f"{len(parts)} terms, led by {', '.join(shown)}"


def sparse_row(title, table, y, library):
    print(title)
    found = {}
    for method, options in SPARSE.items():
        result = eqdisc.discover(table, y, method=method, library=library, options=options, **RAW)
        found[method] = result.select("accuracy").best
        print(f"  {method}: {leading_terms(found[method])}")
    return found


def main():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = X[:, 0] ** 2 - 0.5 * X[:, 1] ** 2 + np.sin(0.5 * X[:, 0] * X[:, 1])
    schema = eqdisc.Schema((eqdisc.Variable("x0"), eqdisc.Variable("x1h")))
    print("Columns:", [PolySine(depth, merged=False).count(schema) for depth in (1, 2, 3, 4)])
    print("Merged:", [PolySine(depth).count(schema) for depth in (1, 2, 3)])

    library, halved = PolySine(2, merged=False), X * [1, 0.5]
    found = sparse_row("Depth 2", X, y, library)
    plots.save(plots.plot_coefficients(found["stlsq"]), IMAGES / "worked-coefficients.png")
    sparse_row("With x1h", dict(zip(schema.names, halved.T, strict=True)), y, library)
    noisy = {
        f"{to_text(term, schema.names)} #{i}": evaluate(term, halved) + rng.normal(0, 0.01, len(y))
        for i, term in enumerate(library.terms(schema))
    }
    sparse_row("Noise of 0.01 on every column", noisy, y, "identity")

    result = eqdisc.discover(X, y, method="gplearn", options=GPLEARN, **RAW)
    print(f"gplearn, {result.origin['seconds']:.0f} s:\n{result.select('best')}")
    options = {"niterations": 5, "function_set": "add,mul,sin", "maxsize": 20}
    for noise in (0.0, 1.0):
        target = y + rng.normal(0, noise, len(y))
        result = eqdisc.discover(X, target, method="pysr", options=options, **RAW).select("best")
        print(f"PySR, noise {noise}:\n{result}")
        if not noise:
            plots.save(plots.plot_front(result), IMAGES / "worked-pysr.png")

    table = eqdisc.compare(X, y, methods=["hybrid", "stlsq", "gplearn", "pysr"], time_limit=30)
    print(f"Default settings, 30 s:\n{table}")
    plots.save(plots.plot_methods(table), IMAGES / "worked-methods.png")


if __name__ == "__main__":
    main()
