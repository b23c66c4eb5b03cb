"""Every renderer against `predict`, the compiled languages on their real compilers."""

import re
import subprocess

import numpy as np
import pytest

import eqdisc
from eqdisc import Equation, Model, Schema, Variable
from eqdisc.expr import Const, Var, add, call, define, free_constants, inputs_of, parse
from eqdisc.testing import AWKWARD_NAMES, RENDERER_CHECKS

NAMES = [*AWKWARD_NAMES, 'x"\n*/ print(1) \\', "2m", "y0", "real64", "n" * 90]
X = np.random.default_rng(0).uniform(0.2, 0.9, size=(4, len(NAMES)))
# NaN, by a route on which Julia raises no error.
NAN = "(exp(9000*T) - exp(8000*T))"
UNDEFINED = [f"min({NAN}, T)", f"max(T, {NAN})", f"max({NAN}, T)", f"where({NAN} > 0, 1, T)"]
INPUTS = tuple(Variable(name, 0.2, 0.9, "m/s") for name in NAMES)


@pytest.mark.parametrize("check", RENDERER_CHECKS)
@pytest.mark.parametrize("name", ["text", "latex", "python", "fortran", "c", "julia"])
def test_conformance(name, check):
    check(eqdisc.default_registry().renderers[name]())


@pytest.fixture(scope="module")
def model(random_exprs):
    texts = [
        "exp(1)*T",
        "T/2",
        "max(T - 0.5, 0)",
        "3e9*T",
        "3000000000*T",
        "(T - 1)**3",
        "2/3",
        "T**(1/3)",
        "-T**2",
        "es(T + 1)*real(2*T, es(T))",
        "where(T < 0.5, es(T), 2)",
        *UNDEFINED,
    ]
    operators = [define("es(T) = 6.1*exp(17.67*T/(T + 243.5))"), define("real(x, X) = max(x, X)/x")]
    long_sum = add(
        *(Const(1 / k, True) * call("sin", Const(k) * Var(k % 5)) for k in range(2, 900))
    )
    exprs = [
        *random_exprs(X, 60),
        *(parse(text, NAMES, operators=operators) for text in texts),
        call("exp", long_sum),
    ]
    return Model(tuple(Equation(e, Schema(INPUTS, Variable(f"f{i}"))) for i, e in enumerate(exprs)))


def calls(model, number=repr, constants=False):
    for i, equation in enumerate(model.equations):
        extra = [c.value for c in free_constants(equation.expr)] * constants
        for row in X:
            yield (
                f"f{i}",
                [number(value) for value in [*row[inputs_of(equation.expr)].tolist(), *extra]],
            )


def assert_matches(values, model):
    expected = np.concatenate([equation.predict(X) for equation in model.equations])
    np.testing.assert_allclose(np.array(values, float), expected, rtol=1e-12, atol=1e-13)


def output(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@pytest.mark.parametrize("options", [{}, {"constants": True}, {"jax": True}])
def test_python(model, options):
    if options.get("jax"):
        pytest.importorskip("jax").config.update("jax_enable_x64", True)
    scope = {}
    exec(model.render("python", **options), scope)
    with np.errstate(all="ignore"):
        assert_matches([scope[name](*args) for name, args in calls(model, float)], model)


@pytest.mark.parametrize("constants", [False, True])
def test_fortran(model, tmp_path, tool, constants):
    model = Model(model.equations[: -1 if constants else None])
    prints = [
        f"print '(es25.17e3)', {name}( &\n" + ", &\n".join(args) + ")"
        for name, args in calls(model, lambda value: f"{value!r}_8", constants)
    ]
    program = "\n".join(
        ["program main", "use eqdisc_equations", "implicit none", *prints, "end program"]
    )
    (tmp_path / "m.f90").write_text(model.render("fortran", constants=constants) + program, "utf-8")
    output(
        tool("gfortran"),
        "-std=f2008",
        "-Wall",
        "-Wextra",
        "-Werror",
        "m.f90",
        "-o",
        "m",
        cwd=tmp_path,
    )
    assert_matches(output(tmp_path / "m", cwd=tmp_path), model)


@pytest.mark.parametrize("constants", [False, True])
def test_c(model, tmp_path, tool, constants):
    prints = [
        f'printf("%.17g\\n", {name}({", ".join(args)}));'
        for name, args in calls(model, repr, constants)
    ]
    program = "\n".join(["#include <stdio.h>", "int main(void) {", *prints, "}", ""])
    (tmp_path / "m.c").write_text(model.render("c", constants=constants) + program, "utf-8")
    output(
        tool("gcc"),
        "-Wall",
        "-Wextra",
        "-pedantic",
        "-Werror",
        "m.c",
        "-lm",
        "-o",
        "m",
        cwd=tmp_path,
    )
    assert_matches(output(tmp_path / "m", cwd=tmp_path), model)


@pytest.mark.parametrize("constants", [False, True])
def test_julia(model, tmp_path, tool, constants):
    model = Model(model.equations[: -1 if constants else None])
    prints = [f"println({name}({', '.join(args)}))" for name, args in calls(model)]
    (tmp_path / "m.jl").write_text(
        model.render("julia", constants=constants) + "\n".join(prints), "utf-8"
    )
    assert_matches(output(tool("julia"), "-O0", "--depwarn=error", "m.jl", cwd=tmp_path), model)


def test_the_header_gives_units_and_ranges(model):
    assert re.search(
        r'! +RH: column "RH %", in m/s, fitted from 0.2 to 0.9', model.render("fortran")
    )


def test_latex():
    schema = Schema((Variable("theta_1"), Variable("RH %")))
    equation = Equation(parse("6.674e-11*sqrt(theta_1)/(`RH %` + 1)", schema.names), schema)
    assert (
        equation.render("latex")
        == r"y = \frac{6.674 \times 10^{-11} \, \sqrt{{\theta}_{1}}}{\mathrm{RH\ \%} + 1}"
    )


@pytest.mark.parametrize(
    ("format", "named"),
    [("text", "y = 2*es(a)\nes(T) = exp(T)"), ("latex", r"y = 2 \, \mathrm{es}\left(a\right)")],
)
def test_an_operator_of_the_user_is_printed_by_name(format, named):
    expr = parse("2*es(a)", "a", operators=[define("es(T) = exp(T)")])
    assert Equation(expr, Schema((Variable("a"),))).render(format).startswith(named)
