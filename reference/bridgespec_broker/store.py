"""What must outlive the process: who owns which thread, and how far it got. Never a prompt or an answer.

Rows are keyed by a hash of the thread id and hold one JSON record each. Damage to a record therefore cannot
disorder an index, and the damaged thread stays hidden. Each write is one transaction, so a kill loses none by halves.
"""

import os
import sqlite3
from contextlib import closing, suppress
from hashlib import blake2b
from pathlib import Path

import msgspec

from bridgespec_broker.errors import StartupError, warn

FORMAT = 1
FOLDER = "bridgespec-broker"
# Another broker's writes take microseconds; this only has to outlast a stalled disk.
_BUSY_LIMIT_S = 10
_TABLES = (
    """CREATE TABLE threads (key INTEGER PRIMARY KEY, parent_key INTEGER NOT NULL, role TEXT NOT NULL,
       hidden INTEGER NOT NULL, holder TEXT NOT NULL, record BLOB NOT NULL)""",
    "CREATE INDEX threads_by_parent ON threads (parent_key, role)",
    "CREATE TABLE marks (key INTEGER PRIMARY KEY)",
)


class Record(msgspec.Struct, kw_only=True):
    thread_id: str
    session_id: str
    parent_id: str
    role: str
    provider: str
    model: str
    effort: str | None
    task_name: str
    cwd: str
    hidden: bool
    phase: str = "idle"  # the state when last saved; after a restart only the host's history says what is true
    reported_turn: str | None = None  # the event cursor: the last turn whose outcome the parent was given
    question_id: str | None = None  # the question that was open
    parent_delivery: str = "none"
    parent_wake: str = "none"


_decode_record = msgspec.json.Decoder(Record).decode


def _key(*names: str) -> int:
    digest = blake2b("\0".join(names).encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


class Store:
    """`db` is in autocommit mode, and profiles may keep tables of their own in it."""

    def __init__(self, home: Path) -> None:
        self._folder = home / FOLDER
        self._name = os.urandom(8).hex()
        self._presence: sqlite3.Connection | None = None
        path = self._folder / "store.sqlite3"
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Two processes that switch a new file to WAL at once fail without waiting, so they take turns.
            with closing(self._lock("opening", _BUSY_LIMIT_S)):
                self.db = sqlite3.connect(path, timeout=_BUSY_LIMIT_S, isolation_level=None)
                found = self.db.execute("PRAGMA user_version").fetchone()[0] or self._create()
            self.db.execute("PRAGMA synchronous = NORMAL")
        except (OSError, sqlite3.Error) as error:
            raise StartupError(f"cannot open the store {path}: {error}. Mend it, or give another --home.") from None
        if found != FORMAT:
            self.db.close()
            raise StartupError(f"{path} has store format {found}, and this broker reads only format {FORMAT}.")

    def _create(self) -> int:
        self.db.execute("PRAGMA journal_mode = WAL")
        self.db.execute("PRAGMA synchronous = NORMAL")
        self.db.executescript(f"BEGIN; {'; '.join(_TABLES)}; PRAGMA user_version = {FORMAT}; COMMIT")
        return FORMAT

    def close(self) -> None:
        self.db.close()
        if self._presence:
            self._presence.close()
            self._forget(self._name)

    def add(self, record: Record) -> bool:
        """Store a new thread, held by this broker. False if its id is taken."""
        keys = _key(record.thread_id), _key(record.parent_id)
        row = (*keys, record.role, record.hidden, self._holder(), msgspec.json.encode(record))
        return self.db.execute("INSERT OR IGNORE INTO threads VALUES (?, ?, ?, ?, ?, ?)", row).rowcount == 1

    def save(self, record: Record) -> None:
        row = msgspec.json.encode(record), _key(record.thread_id), self._name
        self.db.execute("UPDATE threads SET record = ? WHERE key = ? AND holder = ?", row)

    def find(self, thread_id: str) -> Record | None:
        found = self._select("key = ?", _key(thread_id))
        return found[0] if found and found[0].thread_id == thread_id else None

    def owned_by(self, parent_id: str, role: str) -> list[Record]:
        return self._select("parent_key = ? AND role = ?", _key(parent_id), role)

    def is_hidden(self, thread_id: str) -> bool:
        return bool(self.db.execute("SELECT 1 FROM threads WHERE key = ? AND hidden", (_key(thread_id),)).fetchone())

    def mark(self, *fact: str) -> bool:
        """Remember a fact for good, as a hash. False if it was known."""
        return self.db.execute("INSERT OR IGNORE INTO marks VALUES (?)", (_key(*fact),)).rowcount == 1

    def is_marked(self, *fact: str) -> bool:
        return bool(self.db.execute("SELECT 1 FROM marks WHERE key = ?", (_key(*fact),)).fetchone())

    def claim(self, thread_id: str) -> bool:
        """Become the one broker that drives this thread, until exit. False if a living broker holds it."""
        key, name = _key(thread_id), self._holder()
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            (holder,) = self.db.execute("SELECT holder FROM threads WHERE key = ?", (key,)).fetchone()
            if holder != name and self._is_alive(holder):
                return False
            self.db.execute("UPDATE threads SET holder = ? WHERE key = ?", (name, key))
        return True

    def _select(self, condition: str, *values: object) -> list[Record]:
        records = []
        for key, data in self.db.execute(f"SELECT key, record FROM threads WHERE {condition}", values):
            with suppress(ValueError, msgspec.DecodeError):
                if _key((record := _decode_record(data)).thread_id) == key:
                    records.append(record)
                    continue
            warn(f"record {key} of the store in {self._folder} is damaged; that one thread cannot be used")
        return records

    # A broker shows that it lives by a lock on a file of its own, which every system drops when the process dies.

    def _holder(self) -> str:
        self._presence = self._presence or self._lock(self._name, 0)
        return self._name

    def _is_alive(self, holder: str) -> bool:
        try:
            self._lock(holder, 0).close()
        except sqlite3.OperationalError:
            return True
        self._forget(holder)
        return False

    def _lock(self, name: str, patience_s: float) -> sqlite3.Connection:
        lock = sqlite3.connect(self._folder / f"{name}.lock", timeout=patience_s, isolation_level=None)
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        return lock

    def _forget(self, holder: str) -> None:
        with suppress(OSError):
            (self._folder / f"{holder}.lock").unlink()
