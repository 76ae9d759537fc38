"""A connection as a few coarse traits, each a small code with words. The direction is their setting."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.kinds.connections.content import DEEDS

Columns = dict[str, NDArray[Any]]

# Each completes "few hosts' connections ...".
TRAITS = {
    "direction": ("join two outside hosts", "come from outside", "go out", "stay inside"),
    "protocol": ("have no protocol", "use TCP", "use UDP", "use ICMP", "use another IP protocol"),
    "outcome": ("have no outcome", "get an answer", "show only in part", "get refused", "go unanswered"),
    "nearness": ("cross subnets", "stay in one subnet", "have one address at both ends", "go to a group"),
    "port_kind": (
        *(
            "go to such a low port",
            "go to a port from 1024 to 32767",
            "go to a port above 32767",
            "have no port",
        ),
        *("go to a login port", "go to a web port", "go to DNS", "keep to their usual ports"),
    ),
    "host_news": (
        *("join a usual pair", "join hosts that the baseline never saw meet", "go to a new host"),
        *("come from a host that started none in the baseline", "join two new hosts"),
    ),
    "service_news": (
        *("use a usual service", "use a service new to the source", "use a service new to the target"),
        *("use a service new to both hosts", "use a service new in this direction", "use a new service"),
    ),
    "breadth": tuple(f"try {n} services of a host in a minute" for n in ("1 or 2", "3 or 4", "5 or more")),
    "bulk": ("keep to their service's usual size", "run so large or long for their service"),
    "deed": ("do nothing grave", *DEEDS.values()),  # only from captures
}


def find_traits(
    columns: Mapping[str, NDArray[Any]], is_unknown: Columns, is_one_host: NDArray[np.bool_]
) -> Columns:
    """The TRAITS that `columns` lack. `is_unknown` says which of a row's keys are not in the baseline."""
    new = {sort: flags.view(np.int8) for sort, flags in is_unknown.items()}
    services = columns["pair_services_1m"]
    special = (
        columns["is_login"] * np.int8(4) | columns["is_web"] * np.int8(5) | columns["is_dns"] * np.int8(6)
    )
    to_hosts = new["source_service"] + 2 * new["target_service"]
    return {
        "nearness": np.maximum(
            columns["same_subnet"].view(np.int8) + is_one_host, columns["to_group"] * np.int8(3)
        ),
        # One resolver or mail relay is alone in its kind of port, and no odder for that.
        "port_kind": np.maximum(np.maximum(columns["port_range"], special), 7 * (1 - new["source_service"])),
        "host_news": new["pair"] + new["target"] + 2 * new["source"],
        "service_news": np.maximum(to_hosts, 4 * new["direction_service"] + new["service"]),
        "breadth": (services > 2.5).view(np.int8) + (services > 4.5),
        "bulk": columns["size_excess"] >= 2,
    }


def rare_trait(trait: str, code: int, source_inside: bool, target_inside: bool) -> str:
    setting = (
        ""
        if trait == "direction"
        else ("", "inbound ", "outbound ", "internal ")[2 * source_inside + target_inside]
    )
    return f"few hosts' {setting}connections {TRAITS[trait][code]}"
