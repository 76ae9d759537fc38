"""The twelve counts, and the names and files that raise them. docs/content.md defines each."""

import re
from dataclasses import dataclass, field

from tocsin.core.schema import SESSION_COUNTS

_LARGEST = (1 << 32) - 1
_SUPERUSERS = frozenset([b"root", b"toor", b"adm", b"admin", b"administrator"])
_GUESTS = frozenset([b"guest", b"anonymous", b"ftp", b"visitor"])

SYSTEM_PATH = re.compile(rb"(?:^|[\s<>=\"']|\.\.)/(?:etc|root|boot|proc|var/(?:log|adm|spool))(?![\w.-])")
ACCESS_FILE = re.compile(
    rb"(?:\.rhosts|\.shosts|\.netrc|\.forward|\.htaccess|\.htpasswd|authorized_keys2?"
    rb"|hosts\.(?:equiv|allow|deny)|etc/(?:passwd|shadow|master\.passwd|group|sudoers))(?![\w.-])"
)
FAULT = re.compile(
    rb"not found|no such file|segmentation fault|core dumped|bus error|illegal instruction|uid=0\("
)
# A run of x86 no-operations, a format string that writes, or filler to overrun a buffer.
_EXPLOIT = re.compile(rb"\x90{16}|%(?:\d{1,4}\$)?hh?n|%n%n|%\d{1,4}\$n")
_FILLER = re.compile(rb"(?s)(.)\1*")
_FILLER_LENGTH = 200


@dataclass(slots=True)
class Counts:
    hot: int = 0
    failed_logins: int = 0
    logged_in: int = 0
    compromised: int = 0
    root_shell: int = 0
    su_attempted: int = 0
    file_creations: int = 0
    shells: int = 0
    access_files: int = 0
    outbound_commands: int = 0
    hot_login: int = 0
    guest_login: int = 0
    _claim: tuple[bool, bool] = field(default=(False, False), init=False)  # to be a superuser, a guest

    def values(self) -> tuple[int, ...]:
        return tuple(min(getattr(self, name), _LARGEST) for name in SESSION_COUNTS)

    def note_user(self, name: bytes) -> None:
        name = name.strip().lower()
        self._claim = name in _SUPERUSERS, name in _GUESTS

    def note_login(self) -> None:
        self.logged_in = 1
        self.hot_login |= self._claim[0]
        self.guest_login |= self._claim[1]

    def note_refusal(self) -> None:
        self.failed_logins += 1
        self._claim = False, False

    def note_exploit(self, line: bytes) -> None:
        has_filler = len(line) >= _FILLER_LENGTH and any(
            len(run[0]) >= _FILLER_LENGTH for run in _FILLER.finditer(line)
        )
        self.compromised += has_filler or bool(_EXPLOIT.search(line))
