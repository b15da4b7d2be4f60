"""Steps in which the user changes the permit file. Each change is marked in the trace; see grants.py."""

import asyncio
import json
import os
import time
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from bridgespec.engine.methods import Request
from bridgespec.live.cast import Cast, ImpossibleStepError
from bridgespec.live.session import Session
from bridgespec.profiles._steps import refuse, require_alone
from bridgespec.profiles.permits.checker import MUST_STOP, TIMES
from bridgespec.trace import Json
from bridgespec_spec import problems

PLACEHOLDER = "{permits}"
#: Windows will not replace a file while a bridge has it open.
_TRIES, _PAUSE_S = 200, 0.01


@dataclass(slots=True)
class _File:
    #: What each of the cases that share the file has in it, by the case's id.
    entries: dict[str, list[Json]] = field(default_factory=dict)
    #: Each save gets a later second, for a bridge that looks at the file's time before it reads.
    saved_s: float = field(default_factory=time.time)


_files: WeakKeyDictionary[Session, _File] = WeakKeyDictionary()


async def permits(cast: Cast, given: Any) -> None:
    """Replace this case's entries. Where cases share a file, an entry without `parent` is for the case's parents."""
    if not isinstance(given, list) or not all(isinstance(entry, dict) for entry in given):
        refuse(cast, "permits is a list of entries")
    entries = [_dated(cast, entry) for entry in cast.value(given)]
    if wrong := _fault_in({"permits": entries}):
        refuse(cast, wrong)
    own = [parent.id for parent in cast.parents]
    if not cast.case.alone:
        named = [entry for entry in entries if "parent" in entry]
        entries = named + [{**entry, "parent": name} for entry in entries if "parent" not in entry for name in own]
    detail = {"permits": entries} | ({} if cast.case.alone else {"parents": own})
    await _change(cast, entries, detail)


async def permits_if_given(cast: Cast, given: Any) -> None:
    """`permits` for another profile's scenario, whose target may know nothing of the permit file."""
    require_alone(cast, "the whole permit file")
    target = cast.session.target
    if not any(PLACEHOLDER in text for text in (*target.command, *target.env.values(), *target.files.values())):
        raise ImpossibleStepError(f"the target is not given {PLACEHOLDER}, so the runner cannot change its permits")
    cast.ledger.permits_known = True
    await permits(cast, given)


async def permit_file(cast: Cast, given: Any) -> None:
    """Replace the whole file: `missing`, `unreadable` or `{text: TEXT}`."""
    require_alone(cast, "the whole permit file")
    match given:
        case "missing" | "unreadable":
            await _change(cast, given, {"permits": None})
        case {"text": template} if isinstance(text := cast.value(template), str):
            data = text.encode(errors="surrogatepass")
            await _change(cast, data, {"permits": _entries_in(data), "bom": text.startswith("\ufeff")})
        case _:
            refuse(cast, "permit_file is missing, unreadable or {text: TEXT}")


async def awaits(cast: Cast, what: Any) -> None:
    """Wait for the interrupt of each turn that has lost its permit, which is not due until the notice period ends."""
    if what != "interrupts":
        refuse(cast, "awaits takes the word interrupts")
    latest_ms = cast.session.now_ms() + TIMES["notice_ms"]

    def is_paid(about: object) -> bool:
        return not any(debt.rule == MUST_STOP and debt.about is about for debt in cast.debts())

    for debt in cast.debts():
        if debt.rule == MUST_STOP and debt.due_ms <= latest_ms:
            await cast.settle(partial(is_paid, debt.about), debt.what, debt.about)


async def catalog_gains(cast: Cast, model: Any) -> None:
    """A release: the engine lists a new default model, as the upgrade of every other."""
    if not isinstance(model, str):
        refuse(cast, "catalog_gains is the name of a model")
    methods = cast.engine.methods.by_name
    list_models = methods["model/list"]

    def with_new_model(request: Request) -> Json:
        page = list_models(request)
        older = [{**row, "isDefault": False, "upgrade": model} for row in page["data"] if row["id"] != model]
        new = [{**row, "id": model, "model": model, "isDefault": True, "upgrade": None} for row in older[:1]]
        return {**page, "data": older if request.params.get("cursor") else new + older}

    methods["model/list"] = with_new_model
    cast.session.mark("catalog_gains", {"model": model}, cast.scope)


def _dated(cast: Cast, entry: Json) -> Json:
    """`expires_in_ms` becomes `expires_at`, written for a zone that is `utc_offset_hours` ahead."""
    entry = dict(entry)
    if "expires_in_ms" in entry:
        try:
            zone = timezone(timedelta(hours=entry.pop("utc_offset_hours", 0)))
            end = datetime.now(zone) + timedelta(milliseconds=entry.pop("expires_in_ms"))
        except (TypeError, ValueError, OverflowError) as error:
            refuse(cast, f"expires_in_ms and utc_offset_hours give no time: {error}")
        entry["expires_at"] = end.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return entry


def _fault_in(document: Any) -> str | None:
    if wrong := problems("permits/permits", document):
        return f"{wrong[0].path}: {wrong[0].message}"
    try:
        for entry in document["permits"]:
            if "expires_at" in entry:
                datetime.fromisoformat(entry["expires_at"].upper())
    except ValueError as error:
        return f"expires_at: {error}"
    return None


def _entries_in(data: bytes) -> Any:
    try:
        document = json.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None
    return None if _fault_in(document) else document["permits"]


async def _change(cast: Cast, content: list[Json] | bytes | str, detail: Json) -> None:
    """Nothing is awaited between the save and its mark, so no frame that the save causes can come before the mark."""
    file, path = _files.setdefault(cast.session, _File()), cast.session.scratch.permits
    for _ in range(_TRIES):
        try:
            _save(path, file, cast.case.id, content)
        except PermissionError:
            await asyncio.sleep(_PAUSE_S)
        else:
            cast.session.mark("permits", {**detail, "clock": time.time()}, cast.scope)
            return
    raise ImpossibleStepError("the permit file cannot be replaced while the target holds it open")


def _save(path: Path, file: _File, case_id: str, content: list[Json] | bytes | str) -> None:
    if path.is_dir():
        path.rmdir()
    if isinstance(content, str):
        path.unlink(missing_ok=True)
        # No file mode keeps root from reading, but nobody can read a folder.
        if content == "unreadable":
            path.mkdir()
        return
    entries = file.entries
    if isinstance(content, list):
        entries = entries | {case_id: content}
        content = json.dumps({"format": 1, "permits": [entry for own in entries.values() for entry in own]}).encode()
    draft = path.with_suffix(".draft")
    draft.write_bytes(content)
    file.saved_s += 1
    os.utime(draft, (file.saved_s, file.saved_s))
    draft.replace(path)
    file.entries = entries


STEPS = {"permits": permits, "permit_file": permit_file, "awaits": awaits, "catalog_gains": catalog_gains}
PLACEHOLDERS = [PLACEHOLDER]
