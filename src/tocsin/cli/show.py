from pathlib import Path
from typing import Annotated

from typer import Argument

import tocsin


def run(model: Annotated[Path, Argument(metavar="MODEL", help="A model from `tocsin train`.")]) -> None:
    """Describe a model."""
    from tocsin.report.terminal import print_lines

    print_lines(tocsin.load(model).describe())
