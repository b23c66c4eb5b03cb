"""Long and large searches: checkpoints, isolation, many rows and Dask. See `docs/scale.md`."""

import eqdisc
from eqdisc_running.stages import Checkpoints, Dask, HardRows, Isolation, Workers


@eqdisc.hookimpl
def eqdisc_stages() -> dict[str, type]:
    return {
        "checkpoints": Checkpoints,
        "workers": Workers,
        "hard rows": HardRows,
        "isolation": Isolation,
    }


@eqdisc.hookimpl
def eqdisc_readers() -> dict[str, type]:
    return {"dask": Dask}
