"""The members of the detector, by the name that `--method` and model files use."""

from tocsin.core.errors import TocsinError
from tocsin.core.protocols import Member
from tocsin.members.bites import BitesMember
from tocsin.members.cspra_id import CspraIdMember
from tocsin.members.excess import ExcessMember
from tocsin.members.forest import ForestMember
from tocsin.members.immune import ImmuneMember
from tocsin.members.isolation import IsolationMember
from tocsin.members.mars import MarsMember
from tocsin.members.panel import Panel

BASELINE = "IsolationForest"  # only for comparison

MEMBERS: dict[str, type[Member]] = {
    "auto": Panel,
    "forest": ForestMember,
    "bites": BitesMember,
    "mars": MarsMember,
    "immune": ImmuneMember,
    "excess": ExcessMember,
    "cspra-id": CspraIdMember,
    BASELINE: IsolationMember,
}
METHODS = [name for name in MEMBERS if name != BASELINE]
SCREEN: type[Member] = ForestMember  # finds the attacks in a baseline, whichever member then learns the rest


def check_method(method: str) -> str:
    if method not in METHODS:
        raise TocsinError(f"--method {method}: choose from {', '.join(METHODS)}")
    return method


def without_attacks(method: str, more_is_odder: bool) -> str | None:
    """The method that stands for `method` where there is no attack to learn from, if any does."""
    if method == "auto":
        return "excess" if more_is_odder else "immune"
    return None if MEMBERS[method].needs_attacks else method
