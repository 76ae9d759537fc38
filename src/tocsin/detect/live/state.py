"""The state folder. One file holds all that must agree, so a kill at any moment leaves a whole state."""

import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from tocsin.core.errors import TocsinError
from tocsin.core.files import PathLike, replacing

FORMAT_VERSION = 1
_HEADER = "state.json"


class StateFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self._file, self._lock = self.path / "state.zip", FileLock(self.path / "lock", thread_local=False)
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock.acquire(blocking=False)
        except Timeout as error:
            raise TocsinError(f"{path}: another run of Tocsin is using this state") from error
        except OSError as error:
            raise TocsinError(f"{path}: cannot keep the state there: {error.strerror}") from error
        for draft in self.path.glob(".*.part"):  # of a run that was killed
            draft.unlink()

    def load(self) -> tuple[dict[str, Any], dict[str, pl.DataFrame]]:
        if not self._file.exists():
            return {}, {}
        try:
            with zipfile.ZipFile(self._file) as archive:
                header = json.loads(archive.read(_HEADER))
                if header["version"] > FORMAT_VERSION:
                    raise TocsinError(f"{self._file}: made by a newer Tocsin. Upgrade Tocsin to use it.")
                return header, {name: pl.read_ipc(archive.read(f"{name}.arrow")) for name in header["tables"]}
        except (zipfile.BadZipFile, json.JSONDecodeError, KeyError, pl.exceptions.PolarsError) as error:
            raise TocsinError(
                f"{self._file}: the state is damaged ({error}). Move it away to start afresh."
            ) from error

    def save(self, header: Mapping[str, Any], tables: Mapping[str, pl.DataFrame]) -> None:
        with replacing(self._file) as stream, zipfile.ZipFile(stream, "w") as archive:
            archive.writestr(
                _HEADER, json.dumps({"version": FORMAT_VERSION, "tables": list(tables), **header})
            )
            for name, table in tables.items():
                table.write_ipc(buffer := io.BytesIO(), compression="lz4")
                archive.writestr(f"{name}.arrow", buffer.getbuffer())

    def close(self) -> None:
        self._lock.release()
