"""Changing cells of a Parquet file in Arrow, which keeps the types that pandas would change."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from skepd._extras import needs_extra


def edit_parquet(
    source: Path, target: Path, name: str, texts: Mapping[int, str], models: Mapping[str, int]
) -> None:
    with needs_extra("review"):
        import pyarrow
        from pyarrow import parquet

    with source.open("rb") as stream:
        stored = parquet.ParquetFile(stream)
        table, first = stored.read(), stored.metadata.row_group(0)
    at = [each.strip() for each in table.column_names].index(name)
    field, cells = table.field(at), table.column(at)
    origins = {text: line - 1 for text, line in models.items()}
    if new := sorted(set(texts.values()) - set(models)):
        origins |= {text: len(cells) + turn for turn, text in enumerate(new)}
        try:
            added = pyarrow.array(new).cast(field.type)
        except pyarrow.ArrowException:
            raise ValueError(
                f"{name!r} in {source} holds values of the type {field.type}, so it cannot take "
                f"the classes {new}. Name them like the others."
            ) from None
        cells = pyarrow.chunked_array([*cells.chunks, added])
    taken = np.arange(len(table))
    taken[[line - 1 for line in texts]] = [origins[text] for text in texts.values()]
    columns = [first.column(each) for each in range(first.num_columns)]
    with target.open("wb") as stream:
        parquet.write_table(
            table.set_column(at, field, cells.take(taken)),
            stream,
            compression=columns[0].compression.replace("UNCOMPRESSED", "NONE"),
            use_deprecated_int96_timestamps=any(each.physical_type == "INT96" for each in columns),
        )
