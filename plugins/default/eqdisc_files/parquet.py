"""Parquet files."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, ClassVar

import attrs
lazy from pyarrow.parquet import ParquetFile

from eqdisc_files.blocks import block_rows

_BUFFER_BYTES = 2**16  # with none, pyarrow reads a whole group of rows at once


@attrs.frozen
class Parquet:
    """Apache Parquet."""

    suffixes: ClassVar = (".parquet", ".pq")

    def read(self, path: Path, expected: Collection[str]) -> Iterator[Any]:
        with path.open("rb") as stream:
            file = ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            batches = file.iter_batches(block_rows(file.metadata.num_columns))
            for batch in batches if file.metadata.num_rows else [file.read()]:
                frame = batch.to_pandas()
                frame = frame.reset_index(drop=frame.index.names == [None])
                frame.attrs.pop("notes", None)  # those were about another file
                yield frame
