"""The private file beside a recording: its lock, and what keeps its placeholders stable across restarts."""

import secrets
import sqlite3
from pathlib import Path

from bridgespec.errors import InputError

FORMAT = 1
#: A desktop may start the new bridge a moment before the old one has gone.
LOCK_WAIT_S = 3


class KeyFile:
    """Held by one recorder at a time. The system releases SQLite's lock however the process ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.touch(mode=0o600)
        self._database = sqlite3.connect(path, LOCK_WAIT_S, isolation_level=None, check_same_thread=False)
        try:
            self._open()
        except sqlite3.Error as error:
            self.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError(f"{path}: another recorder is writing this recording; choose another --out") from None
            raise InputError(f"{path}: not a recorder's key file ({error})") from None

    def _open(self) -> None:
        self._database.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF; BEGIN EXCLUSIVE")
        [[version]] = self._database.execute("PRAGMA user_version")
        if version not in (0, FORMAT):
            raise InputError(f"{self.path}: format {version} is unknown; this release reads {FORMAT}")
        self._database.executescript(f"""
            PRAGMA user_version = {FORMAT};
            CREATE TABLE IF NOT EXISTS secret (key BLOB);
            CREATE TABLE IF NOT EXISTS composed (digest BLOB PRIMARY KEY, scrubbed BLOB);
        """)

    def key(self) -> bytes | None:
        return next((key for [key] in self._database.execute("SELECT key FROM secret")), None)

    def renew(self) -> bytes:
        key = secrets.token_bytes(32)
        self._database.executescript("DELETE FROM secret; DELETE FROM composed")
        self._database.execute("INSERT INTO secret VALUES (?)", [key])
        return key

    def composed(self) -> dict[bytes, str]:
        """What each text that the bridge composed was scrubbed to."""
        rows = self._database.execute("SELECT digest, scrubbed FROM composed")
        return {digest: scrubbed.decode(errors="surrogatepass") for digest, scrubbed in rows}

    def remember(self, digest: bytes, scrubbed: str) -> None:
        self._database.execute("REPLACE INTO composed VALUES (?, ?)", [digest, scrubbed.encode(errors="surrogatepass")])

    def close(self) -> None:
        self._database.close()
