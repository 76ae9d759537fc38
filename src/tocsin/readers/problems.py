"""The ways in which a whole file can be of no use. Each message reads on from the file's name."""

from tocsin.core.errors import InputError


class UnusableFile(InputError):
    """An error if the user named the file. In a folder or glob, the other files are still read."""

    def __init__(self, reason: str, advice: str = "") -> None:
        super().__init__(f"{reason}. {advice}" if advice else reason)
        self.reason = reason


class ForeignFile(UnusableFile):
    """Not connection records in a format that is known."""


class MissingRoles(ForeignFile):
    """Holds records, but not of the kind that is being read."""


class DamagedFile(UnusableFile):
    """May well hold connection records, so it always gets a warning of its own."""


class IrrelevantFile(UnusableFile):
    """Known to hold no connections. Passed over even when named, since a shell expands `logs/*` to names."""
