import numpy as np
import pytest
import xarray as xr
from eqdisc_fields import (
    discover_field,
)


@pytest.mark.parametrize(("noise", "tolerance"), [(0, 0.01), (0.05, 0.05)])
def test_burgers_equation(noise, tolerance, coefficients):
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


def test_a_damped_wave(coefficients):
    t, x = np.linspace(0, 5, 160)[:, None], np.arange(96) * 2 * np.pi / 96
    u = sum(
        np.exp(-0.15 * t) * np.cos(np.sqrt(2 * k * k - 0.0225) * t + k) * np.cos(k * x + k * k)
        for k in range(1, 6)
    )
    data = xr.Dataset({"u": (("t", "x"), u)}, {"t": t[:, 0], "x": x})
    best = discover_field(data, "u_tt", periodic=["x"]).best
    assert coefficients(best) == pytest.approx({"u_xx": 2, "u_t": -0.3}, rel=1e-3)
    assert best.function()(u=np.sin(x), u_t=np.cos(x)) == pytest.approx(
        -2 * np.sin(x) - 0.3 * np.cos(x), abs=1e-3
    )


def test_kuramoto_sivashinsky_with_noise_half_as_large(coefficients):
    count, length, step = 192, 50.0, 0.05
    x, k = np.arange(count) * length / count, 2 * np.pi * np.fft.rfftfreq(count, length / count)
    decay, frames = np.exp((k**2 - k**4) * step / 2), []
    state = np.fft.rfft(np.random.default_rng(1).normal(size=count)) * (k < 1)

    def rate(state):
        return -0.5j * k * np.fft.rfft(np.fft.irfft(state) ** 2)

    for _ in range(400 * 7):
        state = decay * (decay * state + step * rate(decay * (state + step / 2 * rate(state))))
        frames.append(np.fft.irfft(state))
    u = np.array(frames[::7])
    u += np.random.default_rng(0).normal(0, u.std() / 2, u.shape)
    data = xr.Dataset({"u": (("t", "x"), u)}, {"t": np.arange(400) * 7 * step, "x": x})
    best = discover_field(data, "u_t", order=4, periodic=["x"]).best
    assert coefficients(best) == pytest.approx({"u*u_x": -1, "u_xx": -1, "u_xxxx": -1}, rel=0.1)
