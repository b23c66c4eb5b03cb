"""Every timing in one command: `python benchmarks/speed.py [SECTION ...]`. Run it alone."""

import sys
import warnings

import pandas as pd
import speed_features
import speed_peers
import speed_scale

import eqdisc

SECTIONS = {
    "features": speed_features.features,
    "start-up": speed_peers.start_up,
    "predict": speed_peers.predict,
    "sparse": speed_peers.sparse,
    "overhead": speed_peers.overhead,
    "rows": speed_scale.rows,
    "threads": speed_scale.threads,
    "groups": speed_scale.groups,
    "regimes": speed_scale.regimes,
    "columns": speed_scale.columns,
    "streaming": speed_scale.streaming,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", eqdisc.ExtrapolationWarning)
    for name in sys.argv[1:] or SECTIONS:
        print(f"\n{name}: {SECTIONS[name].__doc__}", flush=True)
        table = pd.DataFrame(SECTIONS[name]())
        print(table.to_string(index=False, float_format="{:.3g}".format), flush=True)
