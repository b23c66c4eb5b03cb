import numpy as np
import pytest
import sympy
import xarray as xr
from eqdisc_fields import (
    coarse_grain,
    discover_field,
    filter_field,
    subgrid_forcing,
    subgrid_stress,
)
from eqdisc_fields.grid import EARTH_RADIUS, Grid

import eqdisc
from eqdisc.cli import main

N = 64
STEP = 2 * np.pi / N
WRAP = {"periodic": ["x", "y"]}


@pytest.fixture(scope="module")
def flow():
    """Two snapshots of a smooth flow with no divergence."""
    rng, k = np.random.default_rng(0), np.fft.fftfreq(N, 1 / N)
    kx, ky = k[None, :], k[:, None]
    stream = (
        (rng.normal(size=(2, N, N)) + 1j * rng.normal(size=(2, N, N)))
        * np.exp(-(kx**2 + ky**2) / 12)
        * N**2
    )
    u, v = (np.fft.ifft2(1j * wave * stream).real for wave in (-ky, kx))
    axis, dims = np.arange(N) * STEP, ("time", "y", "x")
    return xr.Dataset({"u": (dims, u), "v": (dims, v)}, {"x": axis, "y": axis, "time": [0.0, 1.0]})


def coefficients(equation):
    return {
        str(k): float(v) for k, v in sympy.expand(equation.sympy()).as_coefficients_dict().items()
    }


@pytest.mark.parametrize("cells", [1, 2])
def test_the_gradient_model(flow, cells):
    data = subgrid_stress(flow, cells * STEP, **WRAP)
    result = discover_field(data, "tau_xy", inputs=["u", "v"], **WRAP)
    expected = (cells * STEP) ** 2 / 12
    assert coefficients(result.best) == pytest.approx(
        {"u_x*v_x": expected, "u_x*u_y": -expected}, rel=0.03
    )
    assert xr.corr(result.best.predict(data), data.tau_xy) > 0.999
    assert "v_y" in result.notes[0]
    assert result.best.details["energy_error"] < 0.1


def test_tied_components_across_filter_widths(flow):
    data = [
        coarse_grain(subgrid_stress(flow, cells * STEP, **WRAP), x=1, y=2) for cells in (1, 1.5, 2)
    ]
    results = discover_field(data, ["tau_xx", "tau_xy", "tau_yy"], tie=True, order=1, **WRAP)
    assert coefficients(results["tau_xx"].best) == pytest.approx(
        {"u_x**2*width**2": 1 / 12, "u_y**2*width**2": 1 / 12}, rel=0.03
    )
    assert (
        len({value for result in results.values() for value in coefficients(result.best).values()})
        == 1
    )


def test_flux_form_conserves_and_galilean_ignores_a_uniform_flow(flow):
    data = subgrid_forcing(flow, "u", 2 * STEP, **WRAP)
    best = discover_field(data, "u_forcing", flux_form=True, galilean=True, forces="u", **WRAP).best
    predicted = best.predict(data)
    assert xr.corr(predicted, data.u_forcing) > 0.99
    assert abs(predicted.mean()) < 1e-12 * abs(predicted).mean()
    np.testing.assert_allclose(best.predict(data.assign(u=data.u + 7)), predicted, atol=1e-8)


def test_a_nested_term(flow):
    grid = Grid.of(flow, "u", ["x", "y"], None, None)
    carried = flow.u * grid.derivative(flow.u, "x") + flow.v * grid.derivative(flow.u, "y")
    data = flow.assign(
        s=0.37 * (grid.derivative(carried, "x", 2) + grid.derivative(carried, "y", 2))
    )
    assert coefficients(discover_field(data, "s", nested=True, **WRAP).best) == pytest.approx(
        {"lap_adv_u": 0.37}, rel=0.01
    )


@pytest.mark.parametrize(("noise", "tolerance"), [(0, 0.01), (0.05, 0.05)])
def test_burgers_equation(noise, tolerance):
    t, x = np.linspace(0, 4, 100)[:, None], np.linspace(0, 2 * np.pi, 200, endpoint=False)
    waves = [(size * np.exp(-0.2 * k * k * t), k) for size, k in [(0.8, 1), (0.25, 2)]]
    u = (
        0.4
        * sum(a * k * np.sin(k * x + k) for a, k in waves)
        / (1.1 + sum(a * np.cos(k * x + k) for a, k in waves))
    )
    u += np.random.default_rng(0).normal(0, noise * u.std(), u.shape)
    best = discover_field(xr.Dataset({"u": (("t", "x"), u)}, {"t": t[:, 0], "x": x}), "u_t").best
    assert coefficients(best) == pytest.approx({"u*u_x": -1, "u_xx": 0.2}, rel=tolerance)


@pytest.mark.parametrize("method", ["stepwise", "stlsq", "hybrid"])
def test_the_sphere_with_land_fill_values_and_uneven_falling_latitudes(method):
    lon, lat = np.arange(0, 360, 5.0), 80 * np.sin(np.linspace(1.2, -1.2, 50))
    east, north = np.meshgrid(np.radians(lon), np.radians(lat))
    q = np.sin(2 * east) * np.cos(north) ** 2 + np.sin(3 * north)
    target = 5 * 2 * np.cos(2 * east) * np.cos(north) / EARTH_RADIUS
    sea = np.ones_like(q)
    q[10:14, 20:30], sea[30:34, :6], target[30:34, :6] = 9.97e36, 0, 99
    data = xr.Dataset(
        {k: (("lat", "lon"), v) for k, v in {"q": q, "s": target, "sea": sea}.items()},
        {"lon": lon, "lat": lat},
    )
    best = discover_field(data, "s", mask="sea", order=1, method=method, max_evaluations=3000).best
    assert coefficients(best) == pytest.approx({"q_x": 5}, rel=1e-4)
    assert np.isnan(best.predict(data)[31, 2])


@pytest.mark.parametrize("kind", ["gaussian", "box"])
@pytest.mark.parametrize("periodic", [["x", "y"], []])
def test_filters_have_the_stated_variance(flow, kind, periodic):
    wave = flow.assign(u=np.sin(flow.x) + 0 * flow.u)
    filtered = filter_field(wave, 5 * STEP, kind, periodic=periodic).u.isel(time=0, y=30, x=16)
    assert 1 - float(filtered) == pytest.approx((5 * STEP) ** 2 / 24, rel=0.05)


def test_the_sharp_filter(flow):
    waves = flow.assign(u=np.sin(3 * flow.x) + np.sin(5 * flow.x) + 0 * flow.u)
    np.testing.assert_allclose(
        filter_field(waves, np.pi / 4, "sharp", **WRAP).u.isel(time=0, y=0),
        np.sin(3 * flow.x),
        atol=1e-12,
    )


def test_a_staggered_grid_is_refused(flow):
    staggered = flow.assign(u=flow.u.rename(x="x_u"), s=flow.v)
    with pytest.raises(
        eqdisc.DataError, match="staggered grids are not supported: 'u' lies on 'x_u'"
    ):
        discover_field(staggered, "s")


def test_the_energy_transfer_takes_part_in_the_pick(flow):
    data = flow.assign(
        s=flow.u * flow.v - 0.015 * abs(flow.u * flow.v).mean() / abs(flow.u).mean() * flow.u
    )
    data["s"] += np.random.default_rng(0).normal(0, 0.1 * float(data.s.std()), data.s.shape)
    picks = [
        discover_field(data, "s", order=0, forces="u", energy_weight=w, **WRAP).best for w in (0, 5)
    ]
    assert [set(coefficients(pick)) for pick in picks] == [{"u*v"}, {"u*v", "u"}]


def test_the_commands_and_lazy_prediction_after_a_load(flow, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = subgrid_stress(flow.chunk(time=1, x=32), STEP, **WRAP)
    data.chunk(-1).to_zarr("d.zarr")
    assert (
        main(
            [
                "field",
                "d.zarr",
                "--target",
                "tau_xy",
                "--inputs",
                "u,v",
                "--periodic",
                "x,y",
                "-o",
                "m.json",
                "--plot",
                "m.png",
            ]
        )
        == 0
    )
    assert main(["predict-field", "m.json", "d.zarr", "-o", "p.nc"]) == 0
    predicted = eqdisc.load("m.json").best.predict(data)
    assert predicted.chunks
    xr.testing.assert_allclose(xr.load_dataset("p.nc").tau_xy, predicted.compute())
    assert xr.corr(predicted, data.tau_xy) > 0.999
