"""Fuzz the formula parser or the model loader with atheris. It is not part of CI.

    pip install atheris
    python fuzz/run.py formulas -max_total_time=300 -len_control=0
    python fuzz/run.py models -max_total_time=300 -len_control=0

Either may refuse its input with eqdisc's own error. Anything else is a fault, as is an accepted
input that cannot be printed, rendered, saved or read back.
"""

import contextlib
import copy
import json
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["eqdisc"]):
    import eqdisc
    from eqdisc import expr, modelfile
    from eqdisc.result import Result

NAMES = ["a", "b c", "lambda"]
TOKENS = [
    *sorted(f"{name}(" for name in expr.FUNCTIONS),
    *("a", "`b c`", "lambda", "pi", "k", "f(", "**", "0", "1", "2", ".5", "1e308", "1e-320"),
    *"())),+-*/^><` ",
]
SAMPLE = json.loads(
    (Path(__file__).parent.parent / "tests" / "released_models" / "pendulum.json").read_text(
        "utf-8"
    )
)
ODD_VALUES = [
    None,
    True,
    "",
    "x",
    "\ud800",
    -1,
    0,
    1,
    2,
    0.5,
    1e308,
    -1e308,
    1e-320,
    10**400,
    [],
    {},
]
LEAVES = [{"input": 0}, *({"value": v, "free": False} for v in (0, -1, 0.5, 2, 1e308, 1e-320))]


def use(equation):
    for name in ("text", "latex", "python", "fortran", "c", "julia"):
        equation.render(name)
    with contextlib.suppress(eqdisc.OptionError):  # a unit is read only when it is needed
        equation.summary()
    return equation.complexity, equation.form


def formulas(data):
    source = atheris.FuzzedDataProvider(data)
    if source.ConsumeBool():
        text = source.ConsumeUnicode(200)
    else:
        text = "".join(TOKENS[byte % len(TOKENS)] for byte in source.ConsumeBytes(60))
    try:
        expr.parse_template(text, NAMES)
        parsed = expr.parse(text, NAMES, constants=True)
    except eqdisc.FormulaError:
        return
    expr.parse(expr.to_text(parsed, NAMES), NAMES, constants=True)
    equation = eqdisc.Equation(parsed, eqdisc.Schema(tuple(map(eqdisc.Variable, NAMES))))
    saved = Result((equation,), equation).to_json()
    if expr.is_finite(equation.numeric):  # it may be undefined at its constants' starting values
        assert modelfile.loads(saved, "it")[0]["best"].expr == parsed


def _formula(source, depth):
    if not depth or source.ConsumeBool():
        return source.PickValueInList(LEAVES)
    operator = source.PickValueInList(list(expr.OPERATORS.values()))
    return [operator.name, *(_formula(source, depth - 1) for _ in range(operator.arity or 2))]


def _mutated(source):
    """A real model file with a few of its values changed, since random bytes are seldom JSON."""
    document = copy.deepcopy(SAMPLE)
    if source.ConsumeBool():
        document["targets"][0]["front"][0] |= {"expr": _formula(source, 4), "uncertainty": None}
    for _ in range(source.ConsumeIntInRange(0, 3)):
        node = document
        while isinstance(node, dict | list) and node:
            key = source.PickValueInList(list(node if isinstance(node, dict) else range(len(node))))
            parent, node = node, node[key]
            if source.ConsumeIntInRange(0, 5) == 0:
                break
        parent[key] = copy.deepcopy(source.PickValueInList(ODD_VALUES))
    return json.dumps(document)


def models(data):
    source = atheris.FuzzedDataProvider(data)
    try:
        content = _mutated(source) if source.ConsumeBool() else source.ConsumeBytes(400)
        results = [Result(**fields) for fields in modelfile.loads(content, "it")]
    except eqdisc.ModelFileError:
        return
    for result in results:
        assert repr(result)
        assert result.to_json()
        use(result.front[0])
        use(result.best)


if __name__ == "__main__":
    target = {"formulas": formulas, "models": models}[sys.argv.pop(1)]
    atheris.Setup(sys.argv, atheris.instrument_func(target))
    atheris.Fuzz()
