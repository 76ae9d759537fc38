"""The members of the detector, by the name that `--method` and model files use."""

from tocsin.core.protocols import Member
from tocsin.members.forest import ForestMember

MEMBERS: dict[str, type[Member]] = {"forest": ForestMember}
DEFAULT_MEMBER = "forest"
