"""What the engine offers. It is asked each time, so that nothing that it has withdrawn can be chosen."""

from contextlib import suppress
from typing import Any

from bridgespec_broker.errors import Refusal
from bridgespec_broker.port import HostError, Json
from bridgespec_broker.profiles._shared import known
from bridgespec_broker.profiles.controls.contract import TABLES, result
from bridgespec_broker.stdio.frames import dig, rows, text
from bridgespec_broker.stdio.relay import Relay


async def list_models(relay: Relay) -> Json:
    models, whole = await _models(relay)
    return result(list(models.values()), None if whole else "models")


async def check_offered(relay: Relay, changes: Json, standing_model: str) -> None:
    chosen = known(**changes)
    if chosen.keys() & {"model", "reasoningEffort", "serviceTier"}:
        models, whole = await _models(relay)
        model = models.get(chosen.get("model", standing_model), {})
        _require(chosen, "model", list(models), whole)
        _require(chosen, "reasoningEffort", rows(model, "supportedReasoningEfforts"), whole)
        _require(chosen, "serviceTier", [tier["id"] for tier in rows(model, "serviceTiers")], whole)
    if "permissionProfileId" in chosen:
        profiles, whole = await _pages(relay, "permissionProfile/list")
        _require(chosen, "permissionProfileId", [text(p, "id") for p in profiles if dig(p, "allowed") is True], whole)
    if chosen.keys() & TABLES["requirements"].keys():
        requirements = (await relay.request("configRequirements/read", None)).get("requirements")
        for name, key in TABLES["requirements"].items():
            if dig(requirements, key) is not None:
                _require(chosen, name, rows(requirements, key), whole=True)


def _require(chosen: Json, name: str, offered: list[Any], whole: bool) -> None:
    if name in chosen and chosen[name] not in offered:
        if whole:
            raise Refusal("INVALID_INPUT", f"The engine does not offer this {name}.")
        raise Refusal("FEATURE_UNAVAILABLE", f"The engine could not say whether it offers this {name}.")


async def _models(relay: Relay) -> tuple[dict[str, Json], bool]:
    listed, whole = await _pages(relay, "model/list")
    models: dict[str, Json] = {}
    for row in listed:
        if (name := text(row, "model") or text(row, "id")) and not row.get("hidden"):
            models.setdefault(name, _model(name, row))
    return models, whole


def _model(name: str, row: Json) -> Json:
    efforts = (text(effort, "reasoningEffort") for effort in rows(row, "supportedReasoningEfforts"))
    return known(
        id=name,
        displayName=text(row, "displayName") or name,
        isDefault=row.get("isDefault") is True,
        supportedReasoningEfforts=list(filter(None, efforts)),
        defaultReasoningEffort=text(row, "defaultReasoningEffort"),
        serviceTiers=[tier for tier in rows(row, "serviceTiers") if text(tier, "id")],
        defaultServiceTier=text(row, "defaultServiceTier"),
    )


async def _pages(relay: Relay, method: str) -> tuple[list[Any], bool]:
    """The rows that could be read, and whether those are all."""
    found: list[Any] = []
    cursors: list[str | None] = []
    cursor = None
    with suppress(HostError):
        while cursor not in cursors and len(cursors) < TABLES["most_pages"]:
            cursors.append(cursor)
            page = await relay.request(method, known(cursor=cursor))
            if not isinstance(page.get("data"), list):
                break
            found += page["data"]
            if not (cursor := text(page, "nextCursor")):
                return found, True
    return found, False
