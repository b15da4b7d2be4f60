"""A base for bridges that change the reference's summaries on their way to the desktop, or make their own."""

from tests.bridges.watchful import params_of, result_of

PREFIX = "aicli-public-summary:"


def is_summary(frame):
    params = params_of(frame)
    return str(params.get("itemId") or item_of(frame).get("id")).startswith(PREFIX)


def item_of(frame):
    item = params_of(frame).get("item")
    return item if isinstance(item, dict) else {}


def finished(frame, kind):
    """The item of this type that the frame completes, if it does."""
    item = item_of(frame)
    return item if frame.get("method") == "item/completed" and item.get("type") == kind else None


def summary_of(name, words):
    return {"type": "reasoning", "id": PREFIX + name, "summary": [words], "content": []}


def stream(frame, name, words):
    """A whole summary, in the thread and turn of `frame`."""
    item, place = summary_of(name, words), {key: params_of(frame)[key] for key in ("threadId", "turnId")}
    part = {**place, "itemId": item["id"], "summaryIndex": 0}
    return [
        {"method": "item/started", "params": {**place, "item": {**item, "summary": []}}},
        {"method": "item/reasoning/summaryPartAdded", "params": part},
        {"method": "item/reasoning/summaryTextDelta", "params": {**part, "delta": words}},
        {"method": "item/completed", "params": {**place, "item": item}},
    ]


def turns_of(frame):
    """The turns of a history reply."""
    result = result_of(frame)
    turns = result.get("thread", {}).get("turns") or result.get("data") or []
    return [turn for turn in turns if isinstance(turn, dict) and "items" in turn]
