"""Code with stencils is compiled, run, and compared with `predict`."""

import ctypes
import re
import subprocess

import numpy as np
import pytest
import xarray as xr
from eqdisc_fields import discover_field

import eqdisc
from eqdisc.cli import main

STEP = 6.0


@pytest.fixture(scope="module", params=["plane", "symmetric C-grid on the sphere"])
def fitted(request):
    """Random fields in two layers, with land, and a closure of several kinds of term."""
    rng, on_sphere = np.random.default_rng(0), request.param != "plane"
    x, y = np.arange(0, 360, STEP), np.arange(-66, 67, STEP)
    coords = {"x": x, "y": y}
    dims = dict.fromkeys(("t", "u", "v", "s"), ("y", "x"))
    if on_sphere:
        coords |= {"xq": np.append(x, 360) - STEP / 2, "yq": np.append(y, 72) - STEP / 2}
        coords = {
            k: (k, v, {"units": f"degrees_{'east' if 'x' in k else 'north'}"})
            for k, v in coords.items()
        }
        dims |= {"u": ("y", "xq"), "v": ("yq", "x")}
    data = xr.Dataset(coords=coords)
    for name, own in dims.items():
        data[name] = ("layer", *own), rng.normal(size=(2, *(data.sizes[dim] for dim in own)))
    options = {"periodic": ["x"], "groups": "layer", "accuracy": 4, "nested": True, "order": 1}
    data.t[:, 10, 10] = np.nan
    result = discover_field(data, "s", max_evaluations=200, **options).select("accuracy")
    grid = {"dx": STEP, "dy": STEP} | ({"lat0": -66.0} if on_sphere else {})
    return result, data, grid


def same(values, expected):
    assert np.isfinite(expected).sum() > 100
    np.testing.assert_allclose(values, expected, atol=1e-9 * float(expected.std()))


def test_python(fitted):
    result, data, grid = fitted
    exec(result.render("python", stencils=True), scope := {})
    same(scope["s"](**{k: data[k].values for k in "tuv"}, **grid), result.best.predict(data))


@pytest.mark.parametrize(("language", "file", "compiler", "symbol"), [
    ("c", "s.c", ["gcc", "-std=c99", "-pedantic", "-Wall", "-Wextra"], "s"),
    ("fortran", "s.f90", ["gfortran", "-std=f2008", "-fcheck=all"], "__eqdisc_equations_MOD_s"),
])  # fmt: skip
def test_compiled(fitted, tmp_path, tool, language, file, compiler, symbol):
    result, data, grid = fitted
    result.save(model := tmp_path / "m.json")
    export = ["export", str(model), "--format", language, "--set", "stencils=true"]
    assert main([*export, "-o", str(tmp_path / file)]) == 0
    subprocess.run(
        [
            tool(compiler[0]),
            *compiler[1:],
            "-Werror",
            "-shared",
            "-fPIC",
            file,
            "-o",
            "s.so",
            "-lm",
        ],
        cwd=tmp_path,
        check=True,
    )
    signature = re.search(
        r"(?:int|subroutine) s\((.*?)\)", (tmp_path / file).read_text(), re.DOTALL
    )
    names = re.findall(r"(\w+)\s*(?:,|$)", signature[1])
    expected, function = result.best.predict(data), ctypes.CDLL(tmp_path / "s.so")[symbol]
    for layer in range(2):
        whole = {
            "nx": data.sizes["x"],
            "ny": data.sizes["y"],
            "layer": layer + (language == "fortran"),
        }
        given = {k: ctypes.c_int(v) for k, v in whole.items()} | {
            k: ctypes.c_double(v) for k, v in grid.items()
        }
        if language == "fortran":
            given = {name: ctypes.byref(value) for name, value in given.items()}
        arrays = {k: data[k].values[layer].copy() for k in "tuv"} | {
            "out": np.empty(data.s.shape[1:])
        }
        function(*(given[name] if name in given else arrays[name].ctypes for name in names))
        same(arrays["out"], expected[layer])


def test_spectral_derivatives_are_written_in_python_alone(flow):
    data = flow.assign(s=np.tanh(flow.u.roll(x=1) - flow.v.roll(y=2))).rename(u="lambda")
    options = {"periodic": ["x", "y"], "accuracy": "spectral", "max_evaluations": 100}
    best = discover_field(data, "s", **options).select("accuracy").best
    exec(best.render("python", stencils=True, name="closure"), scope := {})
    step = float(flow.x[1])
    same(
        scope["closure"](lambda_=data["lambda"].values, v=data.v.values, dx=step, dy=step),
        best.predict(data),
    )
    with pytest.raises(eqdisc.OptionError, match="only in python"):
        best.render("c", stencils=True)


def test_an_uneven_grid_is_refused(flow):
    data = flow.assign(s=flow.u * flow.v).assign_coords(y=flow.y**2)
    with pytest.raises(eqdisc.OptionError, match="evenly spaced"):
        discover_field(data, "s", order=0).render("fortran", stencils=True)
