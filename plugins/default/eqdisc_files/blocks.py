"""How much of a file is looked at, and held, at a time."""

HEAD_LINES = 1000
"""The lines from which the layout is told: more than any preamble."""
BLOCK_CELLS = 1_000_000  # 8 MB of numbers
_LEAST_ROWS = 5000  # below this, pandas' work for each column outweighs the parsing
_LEAST_COLUMNS = 4  # a row costs the parser this much, however narrow


def block_rows(columns: int) -> int:
    return max(BLOCK_CELLS // max(columns, _LEAST_COLUMNS), _LEAST_ROWS)
