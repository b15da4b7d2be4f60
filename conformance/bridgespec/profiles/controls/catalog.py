"""CTRL-4 to CTRL-7: what the engine offered, against what the bridge lists and saves."""

from typing import Any

from bridgespec.judge.frames.reading import obj, rows, text
from bridgespec.judge.verdicts import Verdicts
from bridgespec.profiles.controls.model import TABLES, Control, View
from bridgespec.trace import Json


def judge_list(verdicts: Verdicts, control: Control) -> None:
    offered, listed = _visible(control.results_of("model/list")), control.data
    names = [model["id"] for model in listed]
    verdicts.expect("CTRL-4", len(set(names)) == len(names), "each model once", "{0}", names)
    for model in listed:
        expected = "only models that the engine lists for this request, and does not hide"
        if verdicts.expect("CTRL-4", model["id"] in offered, expected, "{0}", model["id"]):
            efforts = [_values([row], "supportedReasoningEfforts", "reasoningEffort") for row in offered[model["id"]]]
            shown = model["supportedReasoningEfforts"]
            fits = set(shown) in (*efforts, set().union(*efforts))
            verdicts.expect("CTRL-4", fits, "the efforts {0} for {1}", "{2}", sorted(efforts[0]), model["id"], shown)
    pages = _whole_walk(control)
    if pages is None:
        expected = "a degradation, since the catalog was not read to its end"
        verdicts.expect("CTRL-5", control.degraded, expected, "none")
    elif not control.degraded:
        missing = sorted(_visible(pages).keys() - set(names))
        verdicts.expect("CTRL-4", not missing, "every model that the engine lists", "not {0}", missing)


def judge_choice(verdicts: Verdicts, control: Control, view: View, saved: Json) -> None:
    """`saved` holds the settings that are being sent, without the nulls."""
    models = _visible(control.results_of("model/list"))
    meant = [saved["model"]] if "model" in saved else [word.get("model") for word in view.next.since(control.known)]
    described = [row for name in meant for row in models.get(str(name), ())]
    profiles = [obj(row) for page in control.results_of("permissionProfile/list") for row in rows(page.get("data"))]
    offers: dict[str, tuple[str, list[Any]]] = {
        "model": ("CTRL-6", list(models)),
        "reasoningEffort": ("CTRL-6", sorted(_values(described, "supportedReasoningEfforts", "reasoningEffort"))),
        "serviceTier": ("CTRL-6", sorted(_values(described, "serviceTiers", "id"))),
        "permissionProfileId": ("CTRL-7", [row.get("id") for row in profiles if row.get("allowed") is True]),
        **{name: ("CTRL-7", _allowed(control, key, saved.get(name))) for name, key in TABLES["requirements"].items()},
    }
    for name, value in saved.items():
        rule, offered = offers[name]
        expected = f"for {name}, a value that the engine offered for this update: {{0}}"
        verdicts.expect(rule, value in offered, expected, "{1} was sent", offered, value)


def names_an_unlisted_model(control: Control) -> bool:
    """A bridge may then refuse the update without asking the engine about its other settings."""
    pages, model = control.results_of("model/list"), control.call.params.get("model")
    return bool(pages and model) and model not in _visible(pages)


def _allowed(control: Control, key: str, wanted: Any) -> list[Any]:
    lists = [obj(result.get("requirements")).get(key) for result in control.results_of("configRequirements/read")]
    return [value for allowed in lists for value in ([wanted] if allowed is None else rows(allowed))]


def _visible(pages: list[Json]) -> dict[str, list[Json]]:
    models: dict[str, list[Json]] = {}
    for row in (obj(row) for page in pages for row in rows(page.get("data"))):
        if (name := text(row.get("model")) or text(row.get("id"))) and not row.get("hidden"):
            models.setdefault(name, []).append(row)
    return models


def _values(models: list[Json], key: str, name: str) -> set[str]:
    return {value for model in models for entry in rows(model.get(key)) if (value := text(obj(entry).get(name)))}


def _whole_walk(control: Control) -> list[Json] | None:
    """The pages from the first to the last, if the bridge has been given them all."""
    by_cursor = {
        text(reading.params.get("cursor")): reading.result
        for reading in control.readings
        if reading.method == "model/list" and isinstance(obj(reading.result).get("data"), list)
    }
    pages, cursor = [], None
    while page := by_cursor.pop(cursor, None):
        pages.append(page)
        if not (cursor := text(page.get("nextCursor"))):
            return pages
    return None
