import numpy as np
import pytest

import eqdisc
from eqdisc_units.unit import is_unit, parse_unit


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("deg C", "degC"),
        ("degrees Celsius", "°C"),
        ("degrees_C", "degC"),
        ("Kelvin", "K"),
        ("1e-3", "g/kg"),
        ("0.001", "PSU"),
        ("ppmv", "1e-6"),
        ("ppb", "nmol mol-1"),
        ("ppt", "10^-12"),
        ("mb", "hPa"),
        ("Sv", "1e6 m3 s-1"),
        ("degrees_north", "°N"),
        ("m s**-1", "meters per second"),
        ("W/(m^2 K)", "W m⁻² K⁻¹"),
        ("(m/s)^2", "m2.s-2"),
        ("(0 - 1)", "1"),
        ("DU", "dobson"),
    ],
)
def test_spellings_of_one_unit(written, meant):
    assert parse_unit(written) == parse_unit(meant)
    assert not parse_unit(written).unknown_names


@pytest.mark.parametrize(
    ("one", "other"),
    [("degC", "K"), ("1e-3", "1"), ("mm", "Mm"), ("days since 1850-1-1", "days since 2000-1-1")],
)
def test_units_that_differ(one, other):
    assert parse_unit(one) != parse_unit(other)


@pytest.mark.parametrize("text", ["9**9**9", "m; s", "m)", "__import__('os')", "850", "m\ns"])
def test_other_text_is_no_unit(text):
    assert not is_unit(text)


def test_an_unknown_unit_keeps_its_input():
    a, b = np.random.default_rng(0).uniform(1, 3, (2, 100))
    table = {"a [m]": a, "b [blorps]": b, "y [m]": 0.7 * a * b}
    best = eqdisc.discover(table, "y", method="stepwise", library="polynomial").best
    assert (str(best), best.constant_units) == ("0.7*a*b", {"c0": "1/blorps"})
