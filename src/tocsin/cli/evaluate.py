import json
from enum import StrEnum
from typing import Annotated, Any

from typer import Option

import tocsin
from tocsin.cli.options import Budget, ModelPath, Paths, learning, reading, sharing
from tocsin.core.defaults import BUDGET


class Format(StrEnum):
    table = "table"
    json = "json"


@sharing(learning, reading)
def run(
    paths: Paths,
    model: ModelPath = None,
    budget: Budget = BUDGET,
    form: Annotated[Format, Option("--format", help="How to print the figures.")] = Format.table,
    **options: Any,
) -> None:
    """Measure a scan against the labels in the logs."""
    from tocsin.report.terminal import print_evaluation

    result = tocsin.evaluate(paths, model, budget=budget, **options)
    if form is Format.json:
        print(json.dumps(result.to_dict(), indent=1))
    else:
        print_evaluation(result)
