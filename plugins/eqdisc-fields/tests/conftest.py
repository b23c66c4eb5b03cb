import numpy as np
import pytest
import sympy
import xarray as xr


@pytest.fixture(scope="session")
def flow():
    """Two snapshots of a smooth flow with no divergence."""
    rng, k = np.random.default_rng(0), np.fft.fftfreq(64, 1 / 64)
    kx, ky = k[None, :], k[:, None]
    noise = rng.normal(size=(2, 64, 64)) + 1j * rng.normal(size=(2, 64, 64))
    stream = noise * np.exp(-(kx**2 + ky**2) / 12) * 64**2
    u, v = (np.fft.ifft2(1j * wave * stream).real for wave in (-ky, kx))
    axis, dims = np.arange(64) * 2 * np.pi / 64, ("time", "y", "x")
    return xr.Dataset({"u": (dims, u), "v": (dims, v)}, {"x": axis, "y": axis, "time": [0.0, 1.0]})


@pytest.fixture(scope="session")
def coefficients():
    """An equation's constant for each term."""

    def of(equation):
        terms = sympy.expand(equation.sympy()).as_coefficients_dict()
        return {str(term): float(value) for term, value in terms.items()}

    return of


@pytest.fixture(scope="session")
def wavy():
    """`wavy(seed)(x, y, i, j)` is a periodic field, differentiated i times in x and j in y."""

    def make(seed, top=4):
        rng = np.random.default_rng(seed)
        waves = [(*rng.integers(-top, top + 1, 2), *rng.normal(size=2)) for _ in range(10)]
        return lambda x, y, i=0, j=0: sum(
            ((a + 1j * b) * (1j * k) ** i * (1j * m) ** j * np.exp(1j * (k * x + m * y))).real
            for k, m, a, b in waves
        )

    return make
