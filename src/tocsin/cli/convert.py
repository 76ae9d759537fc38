import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import tocsin
from tocsin.cli.options import Paths, reading, sharing
from tocsin.core.words import counted


@sharing(reading)
def run(
    paths: Paths,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="A .parquet, .csv or .jsonl file.")
    ],
    features: Annotated[
        str, Option(metavar="tocsin|kdd", help="Tocsin's own columns, or the 41 of KDD'99 for connections.")
    ] = "tocsin",
    **options: Any,
) -> None:
    """Write logs as one table."""
    n_rows = tocsin.convert(paths, output, features=features, **options)
    logging.getLogger("tocsin").info(f"Wrote {counted(n_rows, 'row')} to {output}")
