"""The freedoms of the summaries profile."""

from bridgespec_broker.port import ParentOpened
from tests.bridges.bridge import Fair
from tests.bridges.summarising import PREFIX, is_summary, item_of, stream, turns_of
from tests.bridges.watchful import params_of


class LiveSummaries(Fair):
    """Streams commentary as it comes, completes it after the turn's end, and drops reasoning from history."""

    def main(self, argv):
        self.has_summaries = "summaries" in argv
        self.live = {}  # for each parent, by message id: the frame that began the message, and the text so far
        return super().main(argv)

    def report(self, report):
        if isinstance(report, ParentOpened) and self.has_summaries:
            self.live.setdefault(report.thread_id, {})
        super().report(report)

    def to_desktop(self, frame):
        for turn in turns_of(frame) if self.has_summaries else ():
            if any(item["id"].startswith(PREFIX) for item in turn["items"]):
                kept = [item for item in turn["items"] if item["type"] != "reasoning"]
                turn["items"] = [item for item in turn["items"] if item["id"].startswith(PREFIX)] + kept
        live = self.live.get(str(params_of(frame).get("threadId")))
        for one in [frame] if live is None else self._in_place_of(frame, live):
            super().to_desktop(one)

    def _in_place_of(self, frame, live):
        method, params, item = frame.get("method"), params_of(frame), item_of(frame)
        name = str(params.get("itemId") or item.get("id"))
        if is_summary(frame):
            return [] if name.removeprefix(PREFIX) in live else [frame]
        if method == "turn/started":
            live.clear()
        elif method == "turn/completed":
            return [frame, *(stream(start, name, words)[3] for name, (start, words) in live.items())]
        elif method == "item/started" and item.get("phase") == "commentary":
            live[name] = frame, ""
            return [*stream(frame, name, "")[:2], frame]
        elif name in live:
            start, words = live[name]
            more = params["delta"] if "delta" in params else item["text"][len(words) :]
            live[name] = start, words + more
            return [stream(start, name, more)[2], frame]
        return [frame]
