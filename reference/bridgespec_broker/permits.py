"""Who may start which model: `--allow` patterns, and a permit file that can change while the broker runs."""

import json
import math
import os
import time
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import bridgespec_spec as spec
from bridgespec_broker.errors import Refusal, warn

FORMAT = 1
# Room for some 30,000 permits.
MAX_FILE_BYTES = 4 << 20


def matches(name: str, pattern: str) -> bool:
    """Only `*` is special."""
    if pattern in (name, "*"):
        return True
    return "*" in pattern and fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]"))


class Permit(NamedTuple):
    model: str
    effort: str
    task_name: str | None = None
    expires_at: float = math.inf

    def covers(self, model: str, effort: str | None, task_name: str) -> bool:
        return (
            matches(model, self.model)
            and matches(effort or "", self.effort)
            and self.task_name in (None, task_name)
            and time.time() < self.expires_at
        )


def parse_permits(data: bytes) -> dict[str | None, list[Permit]]:
    """The file's permits by parent; None holds those for every parent. Raises ValueError with the place and cause."""
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"it is larger than {MAX_FILE_BYTES >> 20} MiB")
    try:
        document = json.loads(data)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if isinstance(document, dict) and document.get("format", FORMAT) != FORMAT:
        raise ValueError(f"it has format {document['format']!r}, and this broker reads only format {FORMAT}")
    if problems := spec.problems("permits/permits", document):
        raise ValueError(f"{problems[0].path or 'the top level'}: {problems[0].message}")
    by_parent: dict[str | None, list[Permit]] = {}
    for index, entry in enumerate(document["permits"]):
        try:
            end = datetime.fromisoformat(entry["expires_at"].upper()).timestamp() if "expires_at" in entry else math.inf
        except ValueError as error:
            raise ValueError(f"permits/{index}/expires_at: {error}") from None
        permit = Permit(entry["model"], entry["effort"], entry.get("task_name"), end)
        by_parent.setdefault(entry.get("parent"), []).append(permit)
    return by_parent


class Permits:
    def __init__(self, allowed: list[Permit], file: Path | None) -> None:
        self.file = file
        self._allowed = allowed
        self._data: bytes | None = None
        self._by_parent: dict[str | None, list[Permit]] = {}
        self.problem: str | None = None  # why the file cannot be used
        self.refresh()

    def check(self, parent_id: str, model: str, effort: str | None, task_name: str) -> None:
        """Raise a refusal unless a permit covers this work now."""
        self.refresh()
        if self.covers(parent_id, model, effort, task_name):
            return
        if self.problem:
            raise Refusal(
                "OPENAI_CHILD_AUTHORIZATION_UNAVAILABLE", "The broker's log says what is wrong with the file."
            )
        raise Refusal(
            "OPENAI_CHILD_AUTHORIZATION_DENIED",
            "The user can allow it with bridgespec-broker --allow MODEL:EFFORT, or in the file that --permits names.",
        )

    def covers(self, parent_id: str, model: str, effort: str | None, task_name: str) -> bool:
        """Judge by the file as it was last read."""
        groups = self._allowed, self._by_parent.get(parent_id, ()), self._by_parent.get(None, ())
        return any(permit.covers(model, effort, task_name) for group in groups for permit in group)

    def refresh(self) -> None:
        """Compare content, not the modification time, which two quick saves can share."""
        if self.file is None:
            return
        try:
            with self.file.open("rb") as stream:
                # The open file's size: by now the path may name its replacement.
                data = stream.read(min(os.fstat(stream.fileno()).st_size, MAX_FILE_BYTES) + 1)
            if data != self._data:
                self._data = data
                self._by_parent, self.problem = parse_permits(data), None
        except OSError as error:
            self._data = None
            self._fail(error.strerror or type(error).__name__)
        except ValueError as error:
            self._fail(str(error))

    def _fail(self, problem: str) -> None:
        if problem != self.problem:
            warn(f"the permit file {self.file} grants nothing until it is mended: {problem}")
        self._by_parent, self.problem = {}, problem
