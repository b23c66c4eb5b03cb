"""Does knowledge help? Each problem is searched plainly, and with units, a template or groups.

A search solves a problem if it matches the truth on fresh rows to a billionth.
"""

import warnings

import numpy as np

import eqdisc
from eqdisc.expr import parse
from eqdisc.numerics import evaluate

SECONDS = 4
MECHANICS = {
    "m": "kg",
    "M": "kg",
    "l": "m",
    "r": "m",
    "t": "s",
    "v": "m/s",
    "g": "m/s**2",
    "k": "kg/s**2",
    "y": "m",
}
PROBLEMS = [
    ("units", "r + v*t - 0.5*g*t**2", 300, {"units": MECHANICS}),
    ("units", "l*cos(t*sqrt(k/m))", 300, {"units": MECHANICS}),
    ("units", "6.674e-11*M/r", 300, {"units": MECHANICS}),
    ("units", "v**2/g*log(1 + 0.7*m/M)", 16, {"units": MECHANICS}),
    ("units", "m*g/k*tanh(k*v*t/(m*g))", 20, {"units": MECHANICS}),
    ("units", "v*sqrt(m/k)*sin(3*t*sqrt(k/m))", 30, {"units": MECHANICS}),
    ("template", "sqrt(l)*exp(-r)", 300, {"template": "f(l)*h(r)"}),
    ("template", "sin(1.7*l)*log(r + 0.5) + 4.2", 300, {"template": "f(l)*h(r) + c"}),
    (
        "template",
        "sin(l**2 + 0.7/l)*(cos(2.3*r) + 0.4*r)*tanh(0.6*t - 1) + 2",
        300,
        {"template": "f(l)*h(r)*j(t) + c"},
    ),
    ("template", "min(max(0.7*l*r/t - 0.8, 0), 1)", 300, {"template": "min(max(f(), 0), 1)"}),
    ("template", "erf(l - r)*sinh(t) + 0.3*v**2/g", 300, {"baseline": "erf(l - r)*sinh(t)"}),
    ("groups", "2.3*l/r", 300, {"groups": "site"}),
    ("groups", "(1 + site)*l/r", 300, {"groups": "site"}),
    (
        "groups",
        "select(site, 0.5, 1.9, -1.3, 2.6, 0.8, -0.4)*exp(-0.7*l) + 0.4*r",
        300,
        {"groups": "site"},
    ),
    ("groups", "l*sin(select(site, 1.1, 2.3, 0.7, 1.6, 2.9, 1.3)*r)", 300, {"groups": "site"}),
    (
        "groups",
        "select(site, 2, -1, 3, 1, -2, 4)*cos(select(site, 1.1, 2.3, 0.7, 1.6, 2.9, 1.3)*r)/l",
        300,
        {"groups": "site"},
    ),
]


def draw(text, rows, seed):
    rng = np.random.default_rng(seed)
    table = {name: rng.uniform(1, 3, rows) for name in MECHANICS if name != "y"}
    table["site"] = np.arange(rows) % 6
    return table, evaluate(parse(text, list(table)), np.column_stack(list(table.values())))


def main():
    warnings.simplefilter("ignore", eqdisc.ExtrapolationWarning)
    for kind, text, rows, known in PROBLEMS:
        fresh, truth = draw(text, 200, seed=1)
        table, y = draw(text, rows, seed=0)
        table = {
            name: column for name, column in table.items() if kind == "groups" or name != "site"
        }
        outcomes = []
        for settings in ({}, known):
            result = eqdisc.discover(table, y, time_limit=SECONDS, **settings)
            solved = np.abs(result.predict(fresh) - truth).max() < 1e-9 * np.abs(truth).max()
            outcomes.append(f"{'solved' if solved else 'missed'} {result.origin['seconds']:4.1f} s")
        print(f"{kind:9} plain: {outcomes[0]}   knowing: {outcomes[1]}   {rows:3} rows  {text}")


if __name__ == "__main__":
    main()
