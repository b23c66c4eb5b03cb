"""A two-layer quasi-geostrophic ocean on a periodic square, with the settings of Ross et al. (2023,
JAMES, doi:10.1029/2022MS003258). Arrays are (layer, y, x).
"""

from collections import deque

import numpy as np
from scipy import fft

SIDE, DEFORMATION_RADIUS, MEAN_FLOW, STEP = 1e6, 15e3, 0.025, 3600.0
STEPS_PER_SNAPSHOT = 1000
FLOWS = {  # bottom drag, the layers' ratio of depths, and beta
    "eddy": (5.787e-7, 0.25, 1.5e-11),
    "jet": (7e-8, 0.1, 1e-11),
}


class Ocean:
    def __init__(self, points, flow):
        drag, depths, beta = FLOWS[flow]
        waves = 2 * np.pi * fft.fftfreq(points, SIDE / points)
        self.ik, self.il = 1j * np.abs(waves[: points // 2 + 1]), 1j * waves[:, None]
        squared = -(self.ik**2 + self.il**2).real
        upper = 1 / DEFORMATION_RADIUS**2 / (1 + depths)
        stretching = np.array([[-upper, upper], [depths * upper, -depths * upper]])
        inverse = np.linalg.pinv(stretching - squared[..., None, None] * np.eye(2))
        self.inverse = np.ascontiguousarray(np.moveaxis(inverse, (2, 3), (1, 0)))
        shear = np.array([MEAN_FLOW, 0])
        gradient = beta - stretching @ shear
        self.on_q = -self.ik * shear[:, None, None]
        self.on_stream = np.multiply.outer([0, drag], squared) - self.ik * gradient[:, None, None]
        beyond = np.maximum(np.sqrt(squared) * SIDE / points - 0.65 * np.pi, 0)
        self.damping = np.exp(-23.6 * beyond**4)

    def stream(self, spectrum):
        return self.inverse[0] * spectrum[0] + self.inverse[1] * spectrum[1]

    def fields(self, spectrum):
        """q, u and v."""
        stream = self.stream(spectrum)
        return fft.irfft2(np.array([spectrum, -self.il * stream, self.ik * stream]))

    def advection(self, q, u, v):
        """As a spectrum."""
        return self.ik * fft.rfft2(u * q) + self.il * fft.rfft2(v * q)

    def run(self, q, skipped, kept, closure=None):
        """Spectra of q, by third-order Adams-Bashforth steps. None if the run blows up."""
        spectrum, rates, snapshots = fft.rfft2(q), deque(maxlen=3), []
        for step in range(1, (skipped + kept) * STEPS_PER_SNAPSHOT + 1):
            q, u, v = self.fields(spectrum)
            if not np.abs(u).max() < 100:
                return None
            rate = self.on_q * spectrum + self.on_stream * self.stream(spectrum)
            rate -= self.advection(q, u, v)
            rate += fft.rfft2(closure(q=q, u=u, v=v)) if closure else 0
            rates.extend([rate] * (1 if rates else 3))
            change = STEP / 12 * (23 * rates[2] - 16 * rates[1] + 5 * rates[0])
            spectrum = self.damping * (spectrum + change)
            if step % STEPS_PER_SNAPSHOT == 0:
                snapshots.append(spectrum)
        return snapshots[skipped:]
