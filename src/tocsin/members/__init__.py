"""The members of the detector, by the name that `--method` and model files use."""

from tocsin.core.errors import TocsinError
from tocsin.core.protocols import Member
from tocsin.members.bites import BitesMember
from tocsin.members.forest import ForestMember

MEMBERS: dict[str, type[Member]] = {"forest": ForestMember, "bites": BitesMember}
_DEFAULT = "forest"


def member_name(method: str) -> str:
    if method != "auto" and method not in MEMBERS:
        raise TocsinError(f"--method {method}: choose from auto, {', '.join(MEMBERS)}")
    return _DEFAULT if method == "auto" else method
