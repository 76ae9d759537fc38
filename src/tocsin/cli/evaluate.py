import json
from enum import StrEnum
from typing import Annotated, Any

from typer import Option

import tocsin
from tocsin.cli.options import ModelPath, Paths, allowing, learning, reading, sharing


class Format(StrEnum):
    table = "table"
    json = "json"


@sharing(allowing, learning, reading)
def run(
    paths: Paths,
    model: ModelPath = None,
    form: Annotated[Format, Option("--format", help="How to print the figures.")] = Format.table,
    **options: Any,
) -> None:
    """Measure a scan against the labels in the logs."""
    from tocsin.report.terminal import print_evaluation

    result = tocsin.evaluate(paths, model, **options)
    if form is Format.json:
        print(json.dumps(result.to_dict(), indent=1))
    else:
        print_evaluation(result)
