"""What comes over an office in weeks: a new service, and an attack that grows day by day."""

import numpy as np
import polars as pl

from tocsin.core.schema import NORMAL
from tocsin.kinds.connections.office.flows import App, connections
from tocsin.kinds.connections.office.network import DAY, HOUR, Office, address

NEW_SERVER, DROP_SITE = address("10.0.0.40"), address("203.0.113.200")
NEW_PORT = 8200

_ADOPTERS = 0.8
_USES_A_DAY = 25


def new_service(office: Office, rng: np.random.Generator) -> pl.DataFrame:
    """A day on which most users work with a new server."""
    users = np.arange(round(_ADOPTERS * len(office.workstations)))
    users = users.repeat(rng.poisson(_USES_A_DAY * office.activity[users]))
    time = office.arrival[users] + rng.uniform(0, 9 * HOUR, len(users))
    app = App("tcp", NEW_PORT, None, 200_000, 30_000, 60, 1)
    rows = connections(rng, app, time, office.workstations[users], NEW_SERVER)
    return rows.with_columns(label=pl.lit(NORMAL))


def ramp(office: Office, age: int, rng: np.random.Generator) -> pl.DataFrame:
    """A day of a leak that begins as two small calls, and sends twice as much each day."""
    n_calls = min(round(2 * 1.2**age), 40)
    app = App("tcp", 443, "ssl", min(4000 * 2.0**age, 4e9) / n_calls, 5000, 3, 0.3)
    rows = connections(rng, app, rng.uniform(0, DAY, n_calls), office.workstations[-1], DROP_SITE)
    return rows.with_columns(label=pl.lit("ramp"))
