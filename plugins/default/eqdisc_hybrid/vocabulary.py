"""What one colony may build with."""

import numpy as np

from eqdisc.knowledge import Knowledge
from eqdisc.numerics.least_squares import Data
from eqdisc_hybrid.bank import DIVISION, REAL_POWER, ROOT, Vocabulary
from eqdisc_hybrid.breeding import EDIT_SHARES, LOOSEN
from eqdisc_hybrid.pool import Pool
from eqdisc_hybrid.units import OPERATOR_NAMES
from eqdisc_hybrid.wrapping import FUNCTION_SHARES


def draw_vocabulary(pool: Pool, data: Data, known: Knowledge, loosening: bool) -> Vocabulary:
    """All that the user allows. Without `loosening`, no edit frees an exponent."""
    shares = np.zeros(max(FUNCTION_SHARES) + 1)
    for code, share in FUNCTION_SHARES.items():
        shares[code] = share * known.allows(OPERATOR_NAMES[code])
    edits = EDIT_SHARES.copy()
    edits[LOOSEN] *= loosening
    powers = (
        DIVISION * known.allows("div")
        | ROOT * known.allows("sqrt")
        | REAL_POWER * known.allows("pow")
    )
    logs = np.log(np.maximum(np.abs(data.columns), 1e-300))
    # Within the noise many forms fit alike, and the host favours those with fewer digits to send.
    scales = (
        [*pool.scales.inputs, pool.scales.target] if pool.noisy and len(pool.rows.y) >= 60 else []
    )
    even = np.ones(len(pool.inputs))
    return Vocabulary(
        pool.inputs, even, shares, edits, float(loosening), powers, np.log(np.abs(scales)), logs
    )
