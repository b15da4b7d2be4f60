"""Freedoms on the pipes."""

import json
import random
import time
from itertools import count

from tests.bridges.bridge import Fair, parsed
from tests.bridges.watchful import params_of, result_of


def is_request(frame):
    return isinstance(frame.get("method"), str) and "id" in frame


class _Renumbers(Fair):
    def __init__(self):
        super().__init__()
        self.originals = {}
        self.numbers = count()

    def renumbered(self, frame, new_id):
        self.originals[new_id] = frame["id"]
        return {**frame, "id": new_id}

    def restored(self, frame):
        key = frame.get("id")
        known = "method" not in frame and type(key) in (int, str) and key in self.originals
        return {**frame, "id": self.originals.pop(key)} if known else frame

    def from_engine(self, frame):
        super().from_engine(self.restored(frame))


class RewritesAllIds(_Renumbers):
    """The engine sees one run of small integers, and the desktop sees strings."""

    def to_engine(self, frame):
        super().to_engine(self.renumbered(frame, next(self.numbers)) if is_request(frame) else frame)

    def to_desktop(self, frame):
        if is_request(frame):
            frame = self.renumbered(frame, f"engine:{frame['id']!r}")
        elif frame.get("method") == "serverRequest/resolved":
            frame["params"]["requestId"] = f"engine:{frame['params']['requestId']!r}"
        super().to_desktop(frame)

    def from_desktop(self, frame):
        super().from_desktop(self.restored(frame) if isinstance(frame.get("id"), str) else frame)


class IntegerOwnIds(_Renumbers):
    def __init__(self):
        super().__init__()
        self.numbers = count(random.randrange(2**40, 2**50))

    def to_engine(self, frame):
        own = is_request(frame) and str(frame["id"]).startswith("bridgespec-")
        super().to_engine(self.renumbered(frame, next(self.numbers)) if own else frame)


class OtherJsonStyle(Fair):
    """Sorted keys, spaces, and escapes wherever JSON allows one, in frames and in the payloads inside them."""

    def line(self, pipe, line):
        frame = parsed(line) if pipe.startswith("to") else None
        for item in result_of(frame).get("contentItems", ()) if frame and pipe == "to_engine" else ():
            if payload := parsed(item.get("text", "").encode(errors="replace")):
                item["text"] = json.dumps(payload, indent=2, sort_keys=True)
        super().line(pipe, json.dumps(frame).encode() if frame else line)

    def emit(self, pipe, line):
        if pipe.startswith("to") and (frame := parsed(line)):
            line = f" {json.dumps(frame, sort_keys=True)} ".replace("/", "\\/").encode()
        super().emit(pipe, line)


class AddsJsonrpc(Fair):
    def to_desktop(self, frame):
        super().to_desktop({"jsonrpc": "2.0", **frame})

    def to_engine(self, frame):
        super().to_engine({"jsonrpc": "2.0", **frame})


class DropsJsonrpc(Fair):
    def to_desktop(self, frame):
        frame.pop("jsonrpc", None)
        super().to_desktop(frame)

    def to_engine(self, frame):
        frame.pop("jsonrpc", None)
        super().to_engine(frame)


class Crlf(Fair):
    def emit(self, pipe, line):
        super().emit(pipe, line + b"\r" if pipe.startswith("to") else line)


class DropsJunk(Fair):
    def line(self, pipe, line):
        if pipe.startswith("to") or parsed(line) is not None:
            super().line(pipe, line)


class HidesChildrensRateLimits(Fair):
    """The reference passes every notification that names no thread."""

    after_hidden = False

    def from_engine(self, frame):
        if not (self.after_hidden and frame.get("method") == "account/rateLimits/updated"):
            self.after_hidden = str(params_of(frame).get("threadId")) in self.seen
            super().from_engine(frame)

    async def start_thread(self, spec):
        view = await super().start_thread(spec)
        self.seen.add(view.id)
        return view


class ExtraEngineArguments(Fair):
    def main(self, argv):
        return super().main([*argv, "app-server", "--stdio", "-c", 'model_catalog_json="a b.json"'])


class OtherStorage(Fair):
    def main(self, argv):
        at = argv.index("--home") + 1
        return super().main([*argv[:at], f"{argv[at]}/state/other folder", *argv[at + 1 :]])


class AddsToParentsRequests(Fair):
    def __init__(self):
        super().__init__()
        self.routed = set()

    def from_desktop(self, frame):
        method, params = frame.get("method"), params_of(frame)
        if method in ("thread/start", "thread/resume") and str(params.get("modelProvider")).startswith("aicli_"):
            params["allowProviderModelFallback"] = False
            params["config"] = {"model_context_window": 200_000, **(params.get("config") or {})}
        elif method == "turn/start" and params.get("threadId") in self.routed:
            params.setdefault("summary", "auto")
        super().from_desktop(frame)

    def to_desktop(self, frame):
        if str(result_of(frame).get("modelProvider")).startswith("aicli_"):
            self.routed.add(frame["result"]["thread"]["id"])
        super().to_desktop(frame)


class AddsModels(Fair):
    def to_desktop(self, frame):
        rows = result_of(frame).get("data")
        if rows and isinstance(rows, list) and isinstance(rows[0], dict) and {"displayName", "model"} <= rows[0].keys():
            rows.insert(0, {**rows[0], "id": "glm-5.3-flash", "model": "glm-5.3-flash", "isDefault": False})
        super().to_desktop(frame)


class StallsOnReads(Fair):
    """As on a loaded machine: each read waits a little, and now and then for long."""

    pauses = random.Random(1)

    def read(self, pipe, data):
        time.sleep(0.3 if self.pauses.random() < 0.002 else self.pauses.uniform(0, 0.002))
        return super().read(pipe, data)
