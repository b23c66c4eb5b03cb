import numpy as np
import pytest
import xarray as xr
from eqdisc_fields import (
    coarse_grain,
    discover_field,
    filter_field,
    subgrid_forcing,
    subgrid_stress,
)

import eqdisc

STEP, RADIUS = 2 * np.pi / 64, 6.371e6
WRAP = {"periodic": ["x", "y"]}


@pytest.fixture(scope="module")
def globe(wavy):
    lon, lat = np.arange(0, 360, 2.0), np.arange(-80, 81, 2.0)
    x, y = np.radians(np.meshgrid(lon, lat))
    fields = {"u": wavy(1)(x, y) * np.cos(y) ** 2, "v": wavy(2)(x, y) * np.cos(y) ** 2}
    fields["harmonic"] = np.cos(y) ** 3 * np.sin(y) * np.cos(3 * x)  # of degree 4
    return xr.Dataset({k: (("lat", "lon"), v) for k, v in fields.items()}, {"lon": lon, "lat": lat})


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


@pytest.mark.parametrize(
    ("kind", "curvilinear"), [("gaussian", False), ("box", False), ("gaussian", True)]
)
def test_a_length_is_the_same_everywhere_on_the_sphere(globe, kind, curvilinear):
    data = globe[["harmonic"]]
    if curvilinear:
        lat, lon = (own.variable for own in xr.broadcast(globe.lat, globe.lon))
        data = (
            data.assign_coords(geolon=lon, geolat=lat)
            .drop_vars(["lon", "lat"])
            .rename(lon="i", lat="j")
        )
    filtered = filter_field(data, "1500 km", kind)
    expected = data.harmonic * 20 * (1.5e6 / RADIUS) ** 2 / 24
    assert filtered.width == 1.5e6
    assert abs(data.harmonic - filtered.harmonic - expected)[10:-10].max() < 0.07 * expected.max()


def test_a_tied_stress_on_the_sphere_is_the_gradient_model(globe):
    data = subgrid_stress(globe, "400 km").sel(lat=slice(-72, 72))
    results = discover_field(data, ["tau_xx", "tau_xy", "tau_yy"], tie=True, order=1)
    for result in results.values():
        assert result.best.details["correlation"] > 0.999
        assert result.best.constants["c0"] == pytest.approx(4e5**2 / 12, rel=0.03)


@pytest.mark.parametrize("width", [400e3, 200, "400 m", "90000 km", "400", "4 kg", -1, np.inf])
def test_an_absurd_width_is_refused(globe, width):
    with pytest.raises(eqdisc.OptionError, match="width"):
        filter_field(globe, width)


def test_land_and_invalid_values_are_left_out(globe):
    data = globe.assign(t=xr.ones_like(globe.u).assign_attrs(valid_max=50))
    data.t[20:30, 40:60] = 999
    data["lat_bnds"] = ("lat", "nv"), data.lat.values[:, None] + [-1, 1]
    filtered = filter_field(data.chunk(lon=60), "600 km")
    assert filtered.t.chunks
    xr.testing.assert_allclose(filtered.t, xr.ones_like(data.t).where(data.t < 50))
    xr.testing.assert_equal(filtered.lat_bnds, data.lat_bnds)


@pytest.mark.parametrize("factor", [2, 3])
def test_a_c_grid_is_filtered_and_coarsened(wavy, factor):
    h = np.arange(120) * 2 * np.pi / 120
    q = h + np.pi / 120
    fields = {
        "u": (("yh", "xq"), wavy(1, 2)(q, h[:, None])),
        "v": (("yq", "xh"), wavy(2, 2)(h, q[:, None])),
        "t": (("yh", "xh"), wavy(3, 2)(h, h[:, None])),
    }
    fine = xr.Dataset(fields, {"xh": h, "yh": h, "xq": q, "yq": q})
    data = coarse_grain(subgrid_stress(fine, 0.2, accuracy=4, **WRAP), x=factor, y=factor)
    assert (data.tau_xy.dims, data.tau_xx.dims) == (("yq", "xq"), ("yh", "xh"))
    assert data.xq[0] - data.xh[0] == pytest.approx(factor * np.pi / 120)
    results = discover_field(
        data, ["tau_xx", "tau_xy", "tau_yy"], tie=True, order=1, accuracy=4, **WRAP
    )
    assert results["tau_xy"].best.constants["c0"] == pytest.approx(0.2**2 / 12, rel=0.05)
    assert subgrid_forcing(fine, "t", 0.2, **WRAP).t_forcing.dims == ("yh", "xh")
