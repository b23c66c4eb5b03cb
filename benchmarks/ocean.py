"""Find a closure for ocean eddies, and score it offline and in the coarse model.

    python benchmarks/ocean.py ocean.nc none offline coupled

The file is made on first use, by a run at 256 points a side that is cut to 64. The closure is
fitted on the first two thirds of its snapshots, and its R² is taken on the rest. The online error
is the summed error of the kinetic energy's spectrum, as a share of the true energy.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr
from eqdisc_fields import discover_field
from scipy import fft
from two_layer import FLOWS, SIDE, Ocean

COARSE, SPIN_UP, SNAPSHOTS = 64, 44, 36
SETTLING, SHORT_RUN = 6, 12  # snapshots, for a run that starts from a turbulent state
RESOLVED = COARSE // 3  # wavenumbers that are scored; the model damps the rest
SEARCH = {"inputs": "q,u,v", "periodic": "x,y", "accuracy": "spectral", "groups": "layer"}


def resized(spectrum, points):
    """On another grid, with the waves that both have."""
    half = min(points, spectrum.shape[1]) // 2
    rows, result = np.r_[:half, -half:0], np.zeros((2, points, points // 2 + 1), complex)
    result[:, rows, : half + 1] = spectrum[:, rows, : half + 1]
    return result * (points / spectrum.shape[1]) ** 2


def make(flow, points):
    """The fine run starts from a coarse one, which spares it most of its spin-up."""
    coarse, fine, snapshots = Ocean(COARSE, flow), Ocean(points, flow), []
    noise = np.random.default_rng(0).normal(0, 1e-7, (2, COARSE, COARSE))
    start = fft.irfft2(
        resized(coarse.run(noise - noise.mean((1, 2), keepdims=True), SPIN_UP, 1)[0], points)
    )
    for spectrum in fine.run(start, 2 * SETTLING, SNAPSHOTS):
        fields = coarse.fields(coarse.damping * resized(spectrum, COARSE))
        true = coarse.damping * resized(fine.advection(*fine.fields(spectrum)), COARSE)
        snapshots.append([*fields, fft.irfft2(coarse.advection(*fields) - true)])
    axis, dims = np.arange(COARSE) * SIDE / COARSE, ("time", "layer", "y", "x")
    arrays = {name: (dims, np.array(snapshots)[:, i]) for i, name in enumerate("quvS")}
    return xr.Dataset(arrays, {"x": axis, "y": axis}, {"flow": flow})


def energies(u, v):
    """By layer and whole wavenumber."""
    waves = fft.fftfreq(COARSE, 1 / COARSE)
    rings = np.hypot(waves, waves[:, None]).round()[..., None] == np.arange(1, RESOLVED + 1)
    return np.tensordot(np.mean(np.abs(fft.fft2(u)) ** 2 + np.abs(fft.fft2(v)) ** 2, 0), rings)


def online_error(data, closure, start=-1, kept=SHORT_RUN):
    ocean = Ocean(COARSE, data.flow)
    if (run := ocean.run(data.q.values[start].astype(float), SETTLING, kept, closure)) is None:
        return np.inf
    _, u, v = np.swapaxes([ocean.fields(spectrum) for spectrum in run], 0, 1)
    true = energies(data.u.values, data.v.values)
    return np.mean(np.abs(energies(u, v) - true).sum(1) / true.sum(1))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("file", type=Path)
    parser.add_argument("closures", nargs="*", choices=["none", "offline", "coupled"])
    parser.add_argument("--flow", choices=FLOWS, default="eddy", help="for a new file")
    parser.add_argument("--points", type=int, default=256, help="a side, for a new file")
    parser.add_argument(
        "--runs", type=int, default=3, help="long runs to score, each from its own start"
    )
    args = parser.parse_args()
    if not args.file.exists():
        make(args.flow, args.points).to_netcdf(args.file)
    data = xr.load_dataset(args.file)
    fitted, unseen = (
        data.isel(time=slice(2 * SNAPSHOTS // 3)),
        data.isel(time=slice(2 * SNAPSHOTS // 3, None)),
    )
    budgets = {
        "offline": {"time_limit": 60},
        "coupled": {"time_limit": 1200, "online": partial(online_error, fitted)},
    }
    for name in args.closures:
        closure, started = None, time.perf_counter()
        if name in budgets:
            best = discover_field(fitted, "S", **SEARCH, **budgets[name]).best
            closure, over = best.function(), ("time", "y", "x")
            r2 = 1 - ((best.predict(unseen) - unseen.S) ** 2).mean(over) / unseen.S.astype(
                float
            ).var(over)
            spent = time.perf_counter() - started
            print(f"{name}: {spent:.0f} s, R² {r2.values.round(3)}, {best.form}")
        errors = [online_error(data, closure, -1 - 3 * run, SNAPSHOTS) for run in range(args.runs)]
        print(f"{name}: online errors {np.round(errors, 3)}", flush=True)


if __name__ == "__main__":
    main()
