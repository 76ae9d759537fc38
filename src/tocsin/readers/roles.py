"""Which of the input's columns plays which role."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from tocsin.core.errors import InputError
from tocsin.core.schema import CONNECTIONS, CONTENT, REQUIRED, SEQUENCES, UPDATES
from tocsin.readers.options import ReadOptions
from tocsin.readers.problems import ForeignFile, MissingRoles

MAX_COLUMNS = 20_000
MAX_LISTED_COLUMNS = 40

# Columns that only refine a role, and the role that each refines.
REFINEMENTS = {"date": "ts", "ip_proto": "proto", "label_detail": "label"}

TABLE_ROLES = ("ts", "label", "label_detail")
NAMES_OF_UPDATES = ("ts", "peer", "kind", "prefix", "as_path")
OWN_COLUMN = "column:"
_TABLE_LABELS = ("class", "target", "attack", "y")  # where no column has one of the label's usual names

ZEEK_NAMES = {
    "src": "id.orig_h",
    "dst": "id.resp_h",
    "src_port": "id.orig_p",
    "dst_port": "id.resp_p",
    "state": "conn_state",
    "src_bytes": "orig_bytes",
    "dst_bytes": "resp_bytes",
    "src_packets": "orig_pkts",
    "dst_packets": "resp_pkts",
    "src_ip_bytes": "orig_ip_bytes",
    "dst_ip_bytes": "resp_ip_bytes",
    "src_local": "local_orig",
    "dst_local": "local_resp",
}

# Best first. Names that leave the direction or the unit open, such as bytes_in, are left to --column.
OTHER_NAMES = {
    "ts": "start_time time_start timestamp datetime time stime start first_seen date",
    "src": "src_ip source_ip src_addr source_address src_address ip_src saddr orig_h src_host source",
    "dst": "dst_ip dest_ip destination_ip dst_addr dest_addr destination_address dst_address ip_dst daddr "
    "resp_h dst_host dest destination target",
    "src_port": "source_port sport orig_p",
    "dst_port": "dest_port destination_port dport dsport resp_p",
    "proto": "protocol transport ip_proto",
    "duration": "dur",
    "src_bytes": "source_bytes",
    "dst_bytes": "dest_bytes destination_bytes",
    "src_packets": "src_pkts source_packets spkts",
    "dst_packets": "dst_pkts dest_packets destination_packets dpkts",
    "label_detail": "detailed_label attack_type attack_cat",
    "label": "detailed_label attack_type attack_cat",
}


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """What is left of a name without letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


_KEYS = {
    role: [name_key(name) for name in (ZEEK_NAMES.get(role, role), role, *OTHER_NAMES.get(role, "").split())]
    for role in (*CONNECTIONS, *CONTENT, *REFINEMENTS)
}


def has_zeek_names(names: Sequence[str]) -> bool:
    return name_key(ZEEK_NAMES["src"]) in map(name_key, names)


def match_roles(names: Sequence[str], options: ReadOptions) -> dict[str, int]:
    """Give the position in `names` of each role that has a column."""
    ignored = {name_key(name) for name in options.ignore}
    free: dict[str, int] = {}
    for position, name in enumerate(names):
        free.setdefault(name_key(name), position)
    roles = {
        role: names.index(name) if name in names else free[name_key(name)]
        for role, name in options.columns.items()
        if name_key(name) in free
    }
    free = {key: at for key, at in free.items() if key not in ignored and at not in roles.values()}
    for role, keys in _KEYS.items():
        refined = REFINEMENTS.get(role)
        # A column that the user chose is taken as it is; only a time of day still needs its date.
        if role in options.columns or (refined in options.columns and role != "date"):
            continue
        if (key := next((key for key in keys if key in free), None)) is not None:
            roles[role] = free.pop(key)
    return {role: at for role, at in roles.items() if name_key(REFINEMENTS.get(role, role)) not in ignored}


def require_roles(names: Sequence[str], options: ReadOptions) -> dict[str, int]:
    """As `match_roles`, but refuse a table that lacks a required role or a column that the user named."""
    if len(names) > MAX_COLUMNS:
        raise ForeignFile(f"a table of more than {MAX_COLUMNS:,} columns")
    roles = match_roles(names, options)
    keys = set(map(name_key, names))
    absent = [
        f"--column {role}={name}" for role, name in options.columns.items() if name_key(name) not in keys
    ]
    missing = [role for role in REQUIRED if role not in roles]
    if not absent and not missing:
        return roles
    found = f"Its columns are {list_names(names)}."
    if not missing:
        raise InputError(f"no column for {', '.join(absent)}. {found}")
    wanted = " ".join(f"--column {role}=NAME" for role in missing)
    unmatched = f"Nothing matches {', '.join(absent)}. " if absent else ""
    raise MissingRoles(f"no column for {', '.join(missing)}", f"{unmatched}{found} Say which with {wanted}.")


def sequence_roles(names: Sequence[str], options: ReadOptions) -> dict[str, int]:
    """The roles of a table of sequences: one that has no other columns, or whose `event` the user named."""
    keys = list(map(name_key, names))
    wanted = {role: name_key(options.columns.get(role, role)) for role in ("key", "event")}
    roles = {role: keys.index(key) for role, key in wanted.items() if key in keys}
    if wanted.keys() & options.columns.keys():
        if missing := [role for role in wanted if role not in roles]:
            raise InputError(
                f"no column for {missing[0]}. Its columns are {list_names(names)}. "
                f"Say which with --column {missing[0]}=NAME."
            )
    elif len(roles) < 2 or not set(keys) <= {*SEQUENCES, *map(name_key, options.ignore)}:
        return {}
    return roles | {role: at for role, at in match_roles(names, options).items() if role in TABLE_ROLES}


def update_roles(names: Sequence[str]) -> dict[str, int]:
    """The roles of a table of routing updates, which has the names that `convert` writes."""
    keys = list(map(name_key, names))
    roles = {role: keys.index(name_key(role)) for role in UPDATES if name_key(role) in keys}
    return roles if roles.keys() >= set(NAMES_OF_UPDATES) else {}


def plain_name(name: str) -> str:
    """The name by which a model knows a table's column. Unlike `name_key`, it keeps x1.2 and x12 apart."""
    return re.sub(r"[\s_]+", "_", name.strip().casefold())


def table_roles(names: Sequence[str], options: ReadOptions) -> dict[str, int]:
    """The position of a table's label and time, and of each other column under OWN_COLUMN and its name."""
    matched = match_roles(names, options)
    keys, ignored = list(map(name_key, names)), set(map(name_key, options.ignore))
    roles = {role: at for role, at in matched.items() if role in TABLE_ROLES}
    for role, name in options.columns.items():
        if role not in roles:
            raise InputError(f"no column for --column {role}={name}. Its columns are {list_names(names)}.")
    others = [keys.index(key) for key in _TABLE_LABELS if key in keys and key not in ignored]
    if others and "label" not in {*roles, *ignored}:
        roles["label"] = others[0]
    if "label" not in roles:
        roles.pop("label_detail", None)
    seen = Counter[str]()
    for at, name in enumerate(names):
        # A nameless column holds row numbers, as pandas and R write them, or nothing.
        is_named = name.strip() and not re.fullmatch(r"Unnamed: \d+|__index_level_\d+__", name)
        if is_named and at not in roles.values() and keys[at] not in ignored:
            seen[key := plain_name(name)] += 1
            roles[OWN_COLUMN + name + (f" ({seen[key]})" if seen[key] > 1 else "")] = at
    return roles


def list_names(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:MAX_LISTED_COLUMNS])
    return shown + (f" and {len(names) - MAX_LISTED_COLUMNS} more" if len(names) > MAX_LISTED_COLUMNS else "")
