from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from eqdisc_fields import (
    coarse_grain,
    discover_field,
    subgrid_forcing,
    subgrid_stress,
)

import eqdisc
from eqdisc.cli import main

N = 64
STEP = 2 * np.pi / N
WRAP = {"periodic": ["x", "y"]}


def spectral(field, x=0, y=0):
    k = 1j * np.fft.fftfreq(N, 1 / N)
    return field.copy(data=np.fft.ifft2(np.fft.fft2(field) * k**x * k[:, None] ** y).real)


def laplacian(field):
    return spectral(field, x=2) + spectral(field, y=2)


def advected(field, flow):
    return flow.u * spectral(field, x=1) + flow.v * spectral(field, y=1)


@pytest.mark.parametrize("cells", [1, 2])
def test_the_gradient_model(flow, cells, coefficients):
    data = subgrid_stress(flow, cells * STEP, **WRAP)
    result = discover_field(data, "tau_xy", inputs=["u", "v"], **WRAP)
    expected = (cells * STEP) ** 2 / 12
    assert coefficients(result.best) == pytest.approx(
        {"u_x*v_x": expected, "u_x*u_y": -expected}, rel=0.03
    )
    assert xr.corr(result.best.predict(data), data.tau_xy) > 0.999
    assert "v_y" in result.notes[0]
    assert result.best.details["energy_error"] < 0.1


def test_tied_components_across_filter_widths(flow, coefficients):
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


@pytest.mark.parametrize(("accuracy", "factor"), [(2, np.sin(8 * STEP) / STEP), ("spectral", 8)])
def test_the_fit_predict_and_the_file_share_one_accuracy(flow, tmp_path, accuracy, factor):
    wave = np.sin(8 * flow.x) * (2 + np.cos(flow.y))
    data = xr.Dataset({"a": wave, "s": factor * np.cos(8 * flow.x) * (2 + np.cos(flow.y))})
    discover_field(data, "s", accuracy=accuracy, **WRAP).best.save(tmp_path / "m.json")
    best = eqdisc.load(tmp_path / "m.json").best
    assert (best.form, best.constants["c0"]) == ("c0*a_x", pytest.approx(1))
    np.testing.assert_allclose(best.predict(data), data.s, atol=1e-9)
    np.testing.assert_allclose(best.function()(a=data.a.values), data.s, atol=1e-9)


def test_deep_terms_are_grown(flow, coefficients):
    one = flow.isel(time=0)
    q = one.u + 0.3 * flow.v.isel(time=1, drop=True)
    first, second = laplacian(advected(laplacian(q), one)), laplacian(laplacian(laplacian(q)))
    data = one.assign(q=q, s=0.37 * first - 2 * second)
    best = discover_field(data, "s", accuracy="spectral", max_evaluations=5000, **WRAP).best
    found = {name.replace("divflux", "adv"): value for name, value in coefficients(best).items()}
    assert found == pytest.approx({"lap_adv_lap_q": 0.37, "lap3_q": -2})


def test_nested_adds_advection_to_a_stated_order(flow, coefficients):
    data = flow.assign(s=0.37 * laplacian(advected(flow.u, flow)))
    options = {"order": 1, "max_evaluations": 300, **WRAP}
    assert "lap" not in str(discover_field(data, "s", **options).best)
    best = discover_field(data, "s", nested=True, **options).best
    assert coefficients(best) == pytest.approx({"lap_adv_u": 0.37}, rel=0.01)


def test_noise_adds_no_terms(flow, coefficients):
    law = flow.u * spectral(flow.v, x=1) - 2 * flow.v
    data = flow.assign(s=law + np.random.default_rng(0).normal(0, float(law.std()), law.shape))
    best = discover_field(data, "s", max_evaluations=400, **WRAP).best
    assert set(coefficients(best)) == {"u*v_x", "v"}


def test_a_near_identity_gives_no_large_terms_that_cancel(flow):
    """With short stencils `u_x + v_y` is their error, which is a third derivative."""
    data = flow.assign(s=spectral(flow.u, x=3) + spectral(flow.v, y=3) + flow.u * flow.v / 20)
    data["s"] += np.random.default_rng(0).normal(0, float(data.s.std()), data.s.shape)
    best = discover_field(data, "s", accuracy=2, order=1, **WRAP).best
    sizes = [abs(value) * float(spectral(flow.u, x=1).std()) for value in best.constants.values()]
    assert max(sizes) < 20 * data.s.std()


def test_groups_share_a_form_and_have_their_own_constants(flow):
    layers = flow.rename(time="layer").assign_coords(layer=[10.0, 250.0])
    data = layers.assign(s=xr.DataArray([2e-6, -3.0], dims="layer") * layers.u * layers.v)
    best = discover_field(data.transpose("x", "layer", "y"), "s", groups="layer", **WRAP).best
    assert list(best.constants.values()) == pytest.approx([2e-6, -3])
    xr.testing.assert_allclose(best.predict(data.sel(layer=250)), data.s.sel(layer=250))
    arrays = data.transpose("layer", "x", "y")
    np.testing.assert_allclose(best.function()(u=arrays.u.values, v=arrays.v.values), arrays.s)
    with pytest.raises(eqdisc.DataError, match="has constants for layer 10, 250"):
        best.predict(data.assign_coords(layer=[10.0, 99.0]))
    with pytest.raises(eqdisc.DataError, match="must end with the shape"):
        best.function()(u=np.ones((2, 8, 8)), v=np.ones((2, 8, 8)))


def test_the_energy_transfer_takes_part_in_the_pick(flow):
    """The drag is too weak to be worth a term for its variance, but it is all of the transfer."""
    both = xr.concat([flow, -flow], "time", coords="minimal").drop_vars("time")
    carried = both.u * both.v
    rest = spectral(carried, x=3) * float(carried.std() / spectral(carried, x=3).std())
    data = both.assign(s=carried + 0.01 * rest - 0.02 * float(both.v.std()) * both.u)
    picks = [
        discover_field(data, "s", order=0, forces="u", energy_weight=w, **WRAP).best for w in (0, 5)
    ]
    assert [pick.details["energy_error"] < 0.1 for pick in picks] == [False, True]


def test_named_inputs_keep_a_width_that_differs(flow, coefficients):
    data = [subgrid_stress(flow, cells * STEP, **WRAP) for cells in (1, 2)]
    best = discover_field(data, "tau_xx", inputs=["u", "v"], order=1, **WRAP).best
    expected = {"u_x**2*width**2": 1 / 12, "u_y**2*width**2": 1 / 12}
    assert coefficients(best) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"accuracy": 3}, "accuracy must be"),
        ({"accuracy": "spectral"}, "periodic and evenly spaced"),
        ({"groups": "depth"}, "no dimension 'depth'"),
        ({"periodic": ["z"]}, "no dimension 'z'"),
        ({"checkpoint": "runs.json"}, "runs of online"),
        ({"order": 6, "degree": 4}, "over 1,500 terms"),
        ({"options": {"max_term": 3}}, "max_terms"),
        ({"method": "hybrid", "groups": "time"}, "need a sparse method"),
    ],
)
def test_a_bad_request_is_refused(flow, options, message):
    with pytest.raises(eqdisc.EqdiscError, match=message):
        discover_field(flow.assign(s=flow.u**2), "s", **options)


@pytest.mark.parametrize("name", ["tied", "fluxes", "sphere", "pde"])
def test_a_file_of_release_0_1_predicts_the_same(name):
    folder = Path(__file__).parent / "released"
    data = xr.load_dataset(folder / f"{name}.nc")
    for equation in eqdisc.load(folder / f"{name}.json").model().equations:
        expected = data[f"predicted_{equation.schema.target.name}"]
        xr.testing.assert_allclose(
            equation.predict(data), expected, 1e-9, 1e-9 * expected.std().item()
        )
