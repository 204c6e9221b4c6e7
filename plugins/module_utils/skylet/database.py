"""A job database in SQLite, whose failures name the file and the cure. The jobs controller has one too."""

from __future__ import annotations

import contextlib
import errno
import json
import shlex
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..errors import SkyError

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_TROUBLE_WITH_THE_DISK = {
    sqlite3.SQLITE_FULL: errno.ENOSPC,
    sqlite3.SQLITE_IOERR: errno.EIO,
    sqlite3.SQLITE_CANTOPEN: errno.EIO,
    sqlite3.SQLITE_READONLY: errno.EROFS,
    sqlite3.SQLITE_BUSY: errno.EBUSY,
}


class DamagedError(SkyError):
    pass


class Database:
    """It has a table `jobs`. Trouble with the disk is an `OSError`."""

    def __init__(self, path: Path, what_is_lost: str) -> None:
        self.path, self._what_is_lost = path, what_is_lost
        self.lock = threading.RLock()
        with self._explained():
            self._connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
        self.version: int = self.rows("PRAGMA user_version")[0][0]

    def create(self, schema: str, logs: Iterable[Path]) -> None:
        """`logs` are named by their jobs' ids. If they have outlived a database, new jobs must not take their place."""
        self.rows("PRAGMA journal_mode = WAL")
        with self.transaction():
            if self.rows("PRAGMA user_version")[0][0]:
                return  # another process was quicker
            for statement in schema.split(";"):
                self.rows(statement)
            latest = max((int(path.stem) for path in logs if path.stem.isdecimal()), default=0)
            self.rows("INSERT INTO sqlite_sequence VALUES ('jobs', ?)", latest)

    def verify(self) -> None:
        """Reads all of it."""
        if (verdict := self.rows("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise self._damaged(verdict.splitlines()[-1])

    def rows(self, query: str, *values: Any) -> list[Any]:
        with self.lock, self._explained():
            return self._connection.execute(query, values).fetchall()

    def insert(self, statement: str, *values: Any) -> int:
        with self.lock, self._explained():
            return self._connection.execute(statement, values).lastrowid or 0

    def decode(self, text: str) -> Any:
        try:
            return json.loads(text)
        except ValueError as error:
            raise self._damaged("a row can't be read") from error

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        with self.lock, self._explained(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            kind = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF  # text that is no UTF-8 has none
            if kind in _DAMAGE:
                raise self._damaged(str(error).partition(" with text")[0]) from error
            if kind in _TROUBLE_WITH_THE_DISK:
                raise OSError(_TROUBLE_WITH_THE_DISK[kind], str(error), str(self.path)) from error
            raise

    def _damaged(self, how: str) -> DamagedError:
        return DamagedError(
            f"The job database {self.path} is damaged ({how}). down still works. To keep the machine instead, run "
            f"`rm {shlex.quote(str(self.path))}*` on it and try again: {self._what_is_lost}"
        )
