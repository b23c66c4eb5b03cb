import numpy as np
import pytest
import xarray as xr
from eqdisc_fields import (
    discover_field,
)

import eqdisc

RADIUS = 6.371e6


@pytest.mark.parametrize("method", ["stepwise", "stlsq", "hybrid"])
def test_the_sphere_with_land_fill_values_and_uneven_falling_latitudes(method, coefficients):
    lon, lat = np.arange(0, 360, 5.0), 80 * np.sin(np.linspace(1.2, -1.2, 50))
    east, north = np.meshgrid(np.radians(lon), np.radians(lat))
    q = np.sin(2 * east) * np.cos(north) ** 2 + np.sin(3 * north)
    target = 5 * 2 * np.cos(2 * east) * np.cos(north) / RADIUS
    sea = np.ones_like(q)
    q[10:14, 20:30], sea[30:34, :6], target[30:34, :6] = 9.97e36, 0, 99
    data = xr.Dataset(
        {k: (("lat", "lon"), v) for k, v in {"q": q, "s": target, "sea": sea}.items()},
        {"lon": lon, "lat": lat},
    )
    best = discover_field(data, "s", mask="sea", order=1, method=method, max_evaluations=3000).best
    assert coefficients(best) == pytest.approx({"q_x": 5}, rel=1e-4)
    assert np.isnan(best.predict(data)[31, 2])


def c_grid(wavy, model):
    """A global belt with an island. `s` is the model's own divergence of a tracer's flux."""
    step, outer = 4.0, model == "MOM6 symmetric"
    lon, lat = np.arange(0, 360, step), np.arange(-60, 61, step)
    side = -1 if model == "MITgcm" else 1
    east, north = lon + side * step / 2, lat + side * step / 2
    if outer:
        east, north = np.append(-step / 2, east), np.append(lat[0] - step / 2, north)

    def on(seed, x, y):
        return wavy(seed)(np.radians(x), np.radians(y)[:, None])

    def flux(seed, x, y, dx, dy):
        return on(seed, x, y) * (on(3, x - dx, y - dy) + on(3, x + dx, y + dy)) / 2

    half, s = step / 2, 0
    for sign in (-1, 1):
        s += sign * flux(1, lon + sign * half, lat, half, 0)
        s += (
            sign
            * flux(2, lon, lat + sign * half, 0, half)
            * np.cos(np.radians(lat + sign * half))[:, None]
        )
    s /= RADIUS * np.radians(step) * np.cos(np.radians(lat))[:, None]
    t = on(3, lon, lat)
    t[10:13, 20:25] = np.nan
    points = {"t": (lon, lat), "s": (lon, lat), "u": (east, lat), "v": (lon, north)}
    values = {"t": t, "s": -3 * s, "u": on(1, east, lat), "v": on(2, lon, north)}
    data = xr.Dataset()
    for name, (x, y) in points.items():
        at = name.upper() if name in "uv" else "T"
        dims = {
            "MITgcm": ("j" + "_g" * (at == "V"), "i" + "_g" * (at == "U")),
            "NEMO": (f"y_grid_{at}", f"x_grid_{at}"),
            "NEMO raw": ("y", "x"),
        }.get(model, ("yq" if at == "V" else "yh", "xq" if at == "U" else "xh"))
        data[name] = dims, values[name], {"coordinates": f"nav_lon_{at} nav_lat_{at}"}
        maps = np.meshgrid((x + 180) % 360 - 180, y)
        if model.startswith("NEMO") or (model == "MITgcm" and at == "T"):
            for word, own, unit in zip(("lon", "lat"), maps, ("east", "north"), strict=True):
                data.coords[f"nav_{word}_{at}"] = dims, own, {"units": f"degrees_{unit}"}
        for dim, line, axis, unit in zip(dims, (y, x), "YX", ("north", "east"), strict=True):
            if model == "MITgcm":
                shift = {"c_grid_axis_shift": -0.5} if "_g" in dim else {}
                data.coords[dim] = dim, np.arange(len(line)), {"axis": axis, **shift}
            elif model.startswith("MOM6"):
                data.coords[dim] = dim, line, {"cartesian_axis": axis, "units": f"degrees_{unit}"}
    return data


@pytest.mark.parametrize("model", ["MOM6", "MOM6 symmetric", "MITgcm", "NEMO", "NEMO raw"])
def test_a_c_grid_as_each_model_writes_it(wavy, coefficients, tmp_path, model):
    data = c_grid(wavy, model)
    discover_field(data, "s", flux_form=True, order=1).save(tmp_path / "m.json")
    best = eqdisc.load(tmp_path / "m.json").best
    assert list(coefficients(best).values()) == pytest.approx([-3, -3], rel=2e-3)
    predicted = best.predict(data.drop_vars("s"))
    assert predicted.dims == data.s.dims
    assert abs(predicted - data.s).max() < 0.01 * data.s.std()
    assert predicted[2:-2, 0].notnull().all()
    assert predicted[11, 19].isnull()
    np.testing.assert_allclose(best.function()(**{k: data[k].values for k in "tuv"}), predicted)


def test_a_skewed_grid_has_derivatives_toward_the_east_and_north(wavy, coefficients):
    j, i = np.mgrid[0:50, 0:60]
    lon, lat = 170 + 0.5 * i + 0.2 * j, 30 + 0.4 * j - 0.1 * i
    x, y, field = np.radians(lon), np.radians(lat), wavy(0, 10)
    s = (7 * field(x, y, 1) / np.cos(y) - 2 * field(x, y, 0, 1)) / RADIUS
    data = xr.Dataset({"a": (("nj", "ni"), field(x, y)), "s": (("nj", "ni"), s)})
    data["TLONG"] = ("nj", "ni"), (lon + 180) % 360 - 180, {"standard_name": "longitude"}
    data["TLAT"] = ("nj", "ni"), lat, {"standard_name": "latitude"}
    assert coefficients(discover_field(data, "s").best) == pytest.approx(
        {"a_x": 7, "a_y": -2}, rel=1e-4
    )


def test_a_rigid_rotation_of_the_sphere_has_no_strain(wavy):
    lon, lat = np.arange(0, 360, 5.0), np.arange(-70, 71, 5.0)
    x, y = np.radians(np.meshgrid(lon, lat))

    def flow(u, v, s):
        fields = {"u": u, "v": v, "s": s / RADIUS}
        return xr.Dataset(
            {k: (("lat", "lon"), a) for k, a in fields.items()}, {"lon": lon, "lat": lat}
        )

    u, v = wavy(1), wavy(2)
    shear = u(x, y, 0, 1) + v(x, y, 1) / np.cos(y) + u(x, y) * np.tan(y)
    best = discover_field(flow(u(x, y), v(x, y), shear), "s").best
    assert best.form == "c0*u_y + c1*v_x"
    spinning = flow(np.cos(y) - np.sin(y) * np.cos(x), np.sin(x), shear)
    assert abs(best.predict(spinning)).max() < 1e-5 / RADIUS


@pytest.mark.parametrize("names", [("lon", "lat"), ("x", "y")])
def test_a_region_is_not_wrapped_and_its_edges_are_nan(wavy, names):
    east, north = np.arange(0, 360, 3.0), np.arange(-45, 46, 3.0)
    x, y = np.radians(np.meshgrid(east, north))
    scale = np.cos(y) if names[0] == "lon" else 1
    fields = {"a": wavy(0)(x, y), "s": wavy(0)(x, y, 1) / scale}
    data = xr.Dataset(
        {k: (names[::-1], v) for k, v in fields.items()},
        dict(zip(names, (east, north), strict=True)),
    )
    best, region = (
        discover_field(data, "s", periodic=["x"]).best,
        data.isel({names[0]: slice(10, 50)}),
    )
    assert best.predict(data).notnull().all()
    predicted = best.predict(region)
    assert (
        predicted.isnull().any(names[1]).values.tolist() == [True] * 4 + [False] * 32 + [True] * 4
    )
    assert abs(predicted - region.s).max() < 1e-5


def test_a_packed_valid_range_and_cell_bounds(wavy, coefficients, tmp_path):
    axis = np.arange(48) * 2 * np.pi / 48
    field = wavy(0, 2)
    data = xr.Dataset(
        {
            "a": (("row", "col"), field(axis, axis[:, None])),
            "s": (("row", "col"), 4 * field(axis, axis[:, None], 1)),
        }
    )
    data.coords["col"] = "col", axis, {"axis": "X", "bounds": "walls"}
    data.coords["row"] = "row", axis, {"axis": "Y"}
    data["walls"] = ("col", "two"), axis[:, None] + [-0.06, 0.06]
    data.a[5:9, 5:9], data.a.attrs["valid_range"] = 30, np.array([-20000, 20000], "i2")
    data.to_netcdf(
        tmp_path / "d.nc",
        encoding={"a": {"dtype": "i2", "scale_factor": 1e-3, "_FillValue": -32768}},
    )
    best = discover_field(xr.load_dataset(tmp_path / "d.nc"), "s", periodic=["x", "y"]).best
    assert coefficients(best) == pytest.approx({"a_x": 4}, rel=1e-3)


def test_faces_that_nothing_places_are_refused(flow):
    data = flow.drop_vars(["x", "y"])
    with pytest.raises(eqdisc.DataError, match="nothing says where 'xq' lies"):
        discover_field(data.assign(u=data.u.rename(x="xq"), s=data.v), "s")


def test_a_fit_reads_no_more_of_a_longer_run(flow):
    def reads(snapshots):
        counted = []

        def read(block):
            counted.append(block.size)
            return block

        data = flow.chunk().isel(time=np.arange(snapshots) % 2).drop_vars("time").chunk(time=1)
        data["s"] = data.u.copy(data=(data.u * data.v).data.map_blocks(read, meta=np.empty(0)))
        discover_field(data, "s", order=0, periodic=["x", "y"])
        return sum(counted)

    assert reads(60) == reads(600)
