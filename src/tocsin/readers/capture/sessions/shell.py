"""What a command typed at a Unix shell adds to the counts."""

import re

from tocsin.readers.capture.sessions.counts import ACCESS_FILE, SYSTEM_PATH, Counts


def _names(names: str) -> frozenset[bytes]:
    return frozenset(names.encode().split())


_SHELLS = _names("sh ash bash csh dash ksh tcsh zsh")
_WRAPPERS = _names("sudo doas busybox exec nohup env time")
_HOT = _names("cc gcc g++ clang make as ld chmod chown wget curl tftp ftpget nc ncat netcat insmod modload")
_CREATORS = _names("touch mkdir cp ln tee mkfifo mknod cc gcc g++ clang wget tftp ftpget")
_COPIERS = _names("cp ln install")
_EDITORS = _names("vi vim ed ex emacs nano pico sed touch tee mv rm chmod chown")
_ACCOUNT_TOOLS = _names("passwd chpasswd useradd adduser userdel usermod vipw visudo")
_OWN_PROGRAMS = (b"./", b"../", b"/tmp/", b"/var/tmp/", b"/dev/shm/")

_QUOTED = re.compile(rb"\"[^\"]*\"|'[^']*'")
_OPERATORS_TO_SPACES = bytes.maketrans(b";|&>", b"    ")
_SEPARATOR = re.compile(rb"[;|`]|(?<!>)&|\$\(")
_REDIRECTION = re.compile(rb"\d?>>?[ \t]*([^\s>]*)")


def note_commands(line: bytes, counts: Counts) -> None:
    unquoted = _QUOTED.sub(lambda quoted: quoted[0][1:-1].translate(_OPERATORS_TO_SPACES), line)
    for command in _SEPARATOR.split(unquoted):
        if command.strip():
            _note_command(command, counts)


def _note_command(command: bytes, counts: Counts) -> None:
    written = [path for path in _REDIRECTION.findall(command) if not path.startswith((b"&", b"/dev/null"))]
    words = _REDIRECTION.sub(b" ", command).split()
    while words and ((wrapper := _base_name(words[0])) in _WRAPPERS or words[0].startswith(b"-")):
        counts.su_attempted |= wrapper in (b"sudo", b"doas")
        del words[0]
    path, *arguments = words or [b""]
    program = _base_name(path)
    operands = [word for word in arguments if not word.startswith(b"-")]

    counts.su_attempted |= program == b"su" and (operands[:1] in ([], [b"root"]) or arguments[0] == b"-c")
    counts.shells += program in _SHELLS
    counts.hot += program in _HOT or path.startswith(_OWN_PROGRAMS) or bool(SYSTEM_PATH.search(command))
    counts.file_creations += program in _CREATORS or any(written)
    changed = written + (operands if program in _EDITORS else operands[-1:] if program in _COPIERS else [])
    counts.access_files += program in _ACCOUNT_TOOLS or any(map(ACCESS_FILE.search, changed))


def _base_name(path: bytes) -> bytes:
    return path.rpartition(b"/")[2]
