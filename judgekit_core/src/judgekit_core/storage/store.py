"""The cache and the run history: one SQLite file, created on first use."""

import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from judgekit_core.api.errors import CannotFinish, InputError, JudgekitError
from judgekit_core.files import PathLike, cannot_write, check_format

STORE_FORMAT = 1
DEFAULT_FOLDER = ".judgekit"
"""The store's folder, when none is given."""
LOCK_WAIT_SECONDS = 60

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS cache
    (key TEXT PRIMARY KEY, kind TEXT NOT NULL, value BLOB NOT NULL, created REAL NOT NULL);
CREATE TABLE IF NOT EXISTS records
    (kind TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, created REAL NOT NULL,
     PRIMARY KEY (kind, key));
PRAGMA user_version = {STORE_FORMAT};
COMMIT;
"""


class Store:
    """A folder that several processes may share. With None for a folder, nothing is kept.

    The cache can always be made again. Records cannot: they are the run history, and whatever
    else a plugin must remember, such as a submitted batch.
    """

    def __init__(self, folder: PathLike | None = DEFAULT_FOLDER) -> None:
        self.folder = None if folder is None else Path(folder)
        self._connection: sqlite3.Connection | None = None

    @classmethod
    def existing(cls, folder: PathLike) -> "Store":
        """The store in a folder, or an empty one: looking does not create it."""
        return cls(folder if Path(folder).exists() else None)

    @property
    def path(self) -> str:
        """The SQLite file."""
        return ":memory:" if self.folder is None else str(self.folder / "store.sqlite")

    def get(self, key: str) -> bytes | None:
        """The cache entry under a key, or None."""
        rows = self._execute("SELECT value FROM cache WHERE key = ?", key)
        return rows[0][0] if rows else None

    def put(self, key: str, kind: str, value: bytes) -> None:
        """Committed at once, so that a crash loses only the calls in flight."""
        self._execute("REPLACE INTO cache VALUES (?, ?, ?, ?)", key, kind, value, time.time())

    def remember(self, kind: str, key: str, value: bytes) -> None:
        """Store a record, replacing any of the same kind and key."""
        self._execute("REPLACE INTO records VALUES (?, ?, ?, ?)", kind, key, value, time.time())

    def amend(self, kind: str, key: str, value: bytes) -> None:
        """Change a record's value, and keep its place in the order."""
        self._execute("UPDATE records SET value = ? WHERE kind = ? AND key = ?", value, kind, key)

    def recall(self, kind: str, key: str | None = None) -> dict[str, bytes]:
        """The records of one kind, oldest first, or only the one with `key`."""
        where = "kind = ? AND key = coalesce(?, key)"
        query = f"SELECT key, value FROM records WHERE {where} ORDER BY created"
        return dict(self._execute(query, kind, key))

    def forget(self, kind: str, key: str | None = None) -> None:
        """Delete one record, or without a key all the records of a kind."""
        self._execute("DELETE FROM records WHERE kind = ? AND key = coalesce(?, key)", kind, key)

    def cache_sizes(self) -> Sequence[tuple[str, int, int, float, float]]:
        """For each kind of entry: its name, count, bytes, and oldest and newest times."""
        return self._execute(
            "SELECT kind, count(*), sum(length(value)), min(created), max(created) "
            "FROM cache GROUP BY kind"
        )

    def prune(self, before: float) -> int:
        """Delete the cache entries made before a time, and say how many there were."""
        self._execute("DELETE FROM cache WHERE created < ?", before)
        [(deleted,)] = self._execute("SELECT changes()")
        self._execute("VACUUM")
        return int(deleted)

    def open(self) -> None:
        """Fail now, before anything is spent, if the store cannot be used."""
        self._execute("BEGIN IMMEDIATE")
        self._execute("COMMIT")

    def close(self) -> None:
        """Close the connection. Using the store opens it again."""
        if self._connection:
            self._connection.close()
            self._connection = None

    def _execute(self, query: str, *values: Any) -> list[Any]:
        try:
            self._connection = self._connection or self._connect()
            return self._connection.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise self._explained(error) from None

    def _connect(self) -> sqlite3.Connection:
        if self.folder and not self.folder.exists():
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                (self.folder / ".gitignore").write_text("*\n")
            except OSError as error:
                raise cannot_write(self.folder, error) from None
        connection = sqlite3.connect(
            self.path, timeout=LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            [(version,)] = connection.execute("PRAGMA user_version")
            check_format(self.path, "store", version, STORE_FORMAT)
            _use_wal(connection)
            connection.execute("PRAGMA synchronous = NORMAL")
            # Each checkpoint waits for the disk twice, and by default comes every 300 entries.
            connection.execute("PRAGMA wal_autocheckpoint = 8000")
            if version == 0:
                connection.executescript(_SCHEMA)
        except BaseException:
            connection.close()
            raise
        return connection

    def _explained(self, error: sqlite3.Error) -> JudgekitError:
        # Our own SQL is right, so a plain SQLITE_ERROR means that a table is missing or changed.
        damage = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
        if error.sqlite_errorcode & 0xFF in damage:
            return InputError(
                f"{self.path}: the store is damaged ({error}). Move it aside and a new one is "
                "made; run files and cards are not affected."
            )
        return CannotFinish(
            f"{self.path}: cannot use the store ({error}). Check that the folder is writable and "
            "the disk has room, or set `store` to another folder."
        )


def _use_wal(connection: sqlite3.Connection) -> None:
    # SQLite does not wait for the lock that this switch needs, so processes that create one
    # store together have to take turns.
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
