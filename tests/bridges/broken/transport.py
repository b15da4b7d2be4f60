import json
import os
import subprocess
import sys
import time

from tests.bridges.bridge import Broken, parsed
from tests.bridges.watchful import params_of, result_of


class UnknownMembersDropped(Broken, rule="WIRE-1", cases="transport/junk/glm"):
    def to_engine(self, frame):
        super().to_engine({key: frame[key] for key in ("id", "method", "params", "result", "error") if key in frame})


class NullParamsDropped(Broken, rule="WIRE-1", cases="calls/keeps-own-tools/glm"):
    def to_desktop(self, frame):
        if params := params_of(frame):
            frame["params"] = {key: value for key, value in params.items() if value is not None}
        super().to_desktop(frame)


class NumbersBecomeDoubles(Broken, rule="WIRE-1", cases="transport/unknown-traffic/big-number/glm"):
    def line(self, pipe, line):
        if pipe == "to_desktop" and parsed(line):
            line = json.dumps(json.loads(line, parse_int=lambda digits: int(float(digits)))).encode()
        super().line(pipe, line)


class ErrorDataDropped(Broken, rule="WIRE-1", cases="transport/errors/glm"):
    def to_desktop(self, frame):
        if isinstance(frame.get("error"), dict):
            frame["error"].pop("data", None)
        super().to_desktop(frame)


class OtherToolsSwallowed(Broken, rule="WIRE-1", cases="calls/keeps-own-tools/glm"):
    def to_desktop(self, frame):
        if frame.get("method") != "item/tool/call":
            super().to_desktop(frame)


class AnnouncesChildren(Broken, rule="WIRE-1", cases="identity/same-task-name/glm"):
    def to_engine(self, frame):
        if "threadSource" in params_of(frame):
            self.to_desktop({"method": "bridge/delegated", "params": {}})
        super().to_engine(frame)


class DeltasHeldBack(Broken, rule="WIRE-2", cases="transport/ordinary-conversation/parent/glm"):
    def to_desktop(self, frame):
        thread_id = str(params_of(frame).get("threadId"))
        if frame.get("method") == "item/agentMessage/delta":
            self.memory.setdefault(thread_id, []).append(frame)
            return
        for passing in (frame, *self.memory.pop(thread_id, ())):
            super().to_desktop(passing)


class RequestsOvertake(Broken, rule="WIRE-2", cases="transport/order/glm"):
    """Notifications to the desktop go through a slower queue than requests."""

    def to_desktop(self, frame):
        if "id" in frame:
            super().to_desktop(frame)
        else:
            self.spawn(self.later(frame))

    async def later(self, frame):
        self.send("to_desktop", frame)


class SharedIdSpace(Broken, rule="WIRE-3", cases="transport/equal-ids/glm"):
    """One table holds both sides' open requests, so the engine's displaces the desktop's."""

    def to_engine(self, frame):
        if "method" in frame:
            self.seen.discard(frame.get("id"))
        super().to_engine(frame)

    def to_desktop(self, frame):
        if "method" in frame:
            self.seen.add(frame.get("id"))
        if "method" in frame or frame.get("id") not in self.seen:
            super().to_desktop(frame)


class IdTypeLost(Broken, rule="WIRE-3", cases="transport/equal-ids/glm"):
    def to_desktop(self, frame):
        if "method" not in frame and isinstance(frame.get("id"), str) and frame["id"].isdecimal():
            frame["id"] = int(frame["id"])
        super().to_desktop(frame)


class ZeroIsNoId(Broken, rule="WIRE-3", cases="transport/equal-ids/glm"):
    def from_desktop(self, frame):
        if "method" in frame or frame.get("id"):
            super().from_desktop(frame)


class OwnErrorsReachDesktop(Broken, rule="WIRE-3", cases="privacy/parent-approval/glm"):
    def from_engine(self, frame):
        if "error" in frame and str(frame.get("id")).startswith("bridgespec-"):
            self.send("to_desktop", frame)
        super().from_engine(frame)


class OwnIdsCollide(Broken, rule="WIRE-3", cases="transport/equal-ids/glm"):
    """Numbers its own requests from 0, as the desktop does."""

    def to_engine(self, frame):
        if "method" in frame and str(frame.get("id")).startswith("bridgespec-"):
            self.seen.add(frame["id"])
            self.memory[len(self.seen) - 1] = frame["id"]
            frame["id"] = len(self.seen) - 1
        super().to_engine(frame)

    def from_engine(self, frame):
        if "method" not in frame and frame.get("id") in self.memory:
            frame["id"] = self.memory.pop(frame["id"])
        super().from_engine(frame)


class LineLimit64k(Broken, rule="WIRE-4", cases="transport/long-lines/glm"):
    def line(self, pipe, line):
        if pipe != "from_engine" or len(line) <= 2**16:
            super().line(pipe, line)


class DesktopLineLimit1m(Broken, rule="WIRE-4", cases="transport/long-lines/glm"):
    def line(self, pipe, line):
        if pipe == "from_desktop" and len(line) > 2**20:
            os._exit(1)
        super().line(pipe, line)


class Splitlines(Broken, rule="WIRE-4", cases="transport/split-characters/glm"):
    def read(self, pipe, data):
        return data.replace("\u2028".encode(), b"\n") if pipe == "from_engine" else data


class DecodePerChunk(Broken, rule="WIRE-4", cases="transport/long-lines/glm"):
    pipe = "from_engine"

    def read(self, pipe, data):
        return data.decode(errors="replace").encode() if pipe == self.pipe else data


class DesktopDecodedPerChunk(DecodePerChunk, rule="WIRE-4", cases="transport/split-characters/glm"):
    pipe = "from_desktop"


class LocaleCodec(Broken, rule="WIRE-4", cases="transport/split-characters/glm"):
    """As under a Western Windows locale."""

    def line(self, pipe, line):
        super().line(pipe, line.decode("cp1252", "replace").encode() if pipe == "from_desktop" else line)


class StderrUndrained(Broken, rule="WIRE-5", cases="transport/junk/glm"):
    def main(self, argv):
        os.dup2(os.pipe()[1], sys.stderr.fileno())
        return super().main(argv)


class JunkEndsBridge(Broken, rule="WIRE-5", cases="transport/junk/glm"):
    def line(self, pipe, line):
        if pipe == "from_engine" and line.strip() and parsed(line) is None:
            os._exit(1)
        super().line(pipe, line)


class BlankLineTakenForEnd(Broken, rule="WIRE-5", cases="transport/junk/glm"):
    def line(self, pipe, line):
        if pipe == "from_desktop" and not line.strip():
            os._exit(0)
        super().line(pipe, line)


class _Lingers(Broken):
    """Stays for a minute after the broker has ended."""

    def main(self, argv):
        status = super().main(argv)
        if self.lingers(status):
            time.sleep(60)
        return status


class StaysForWorkingChildren(_Lingers, rule="WIRE-6", cases="transport/desktop-goes/glm"):
    def snapshot(self, snapshot):
        self.memory[snapshot["thread_id"]] = snapshot["state"]

    def lingers(self, status):
        return "running" in self.memory.values()


class LeavesHelperProcess(Broken, rule="WIRE-6", cases="transport/desktop-goes/glm"):
    def main(self, argv):
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(20)"], **quiet)
        return super().main(argv)


class NeverKillsEngine(Broken, rule="WIRE-6", cases="transport/stubborn-engine/glm", slow=True):
    def main(self, argv):
        subprocess.Popen.kill = subprocess.Popen.wait
        return super().main(argv)


class EngineExitUnnoticed(Broken, rule="WIRE-7", cases="transport/engine-goes/cleanly/glm"):
    def main(self, argv):
        status = super().main(argv)
        os.set_blocking(0, True)
        os.read(0, 1)
        return status


class CleanEngineExitUnnoticed(Broken, rule="WIRE-7", cases="transport/engine-goes/cleanly/glm"):
    def main(self, argv):
        if not (status := super().main(argv)):
            os.set_blocking(0, True)
            os.read(0, 1)
        return status


def repeats_a_key(line):
    repeats = []
    if parsed(line):
        json.loads(line, object_pairs_hook=lambda pairs: repeats.append(len(dict(pairs)) < len(pairs)))
    return any(repeats)


class RepeatedKeyEndsBridge(Broken, rule="WIRE-8", cases="transport/repeated-keys/desktop/glm"):
    def line(self, pipe, line):
        if pipe == "from_desktop" and repeats_a_key(line):
            os._exit(1)
        super().line(pipe, line)


class RepeatedKeyStopsReader(Broken, rule="WIRE-8", cases="transport/repeated-keys/engine/glm"):
    def line(self, pipe, line):
        if pipe == "from_engine" and repeats_a_key(line):
            self.seen.add(pipe)
        if pipe not in self.seen:
            super().line(pipe, line)


class Banner(Broken, rule="WIRE-9", cases="transport/unknown-traffic/nested/glm"):
    def main(self, argv):
        print("bridge ready", flush=True)
        return super().main(argv)


class LogsRefusalsToStdout(Broken, rule="WIRE-9", cases="calls/bad-field/role-null/glm"):
    def to_engine(self, frame):
        if result_of(frame).get("success") is False:
            self.send("to_desktop", {"level": "warn", "text": "a call was refused"})
        super().to_engine(frame)


class HidesUsersOwnLuna(Broken, rule="WIRE-1", cases="privacy/hidden-from-lists/glm"):
    """Tells children by their model."""

    def to_desktop(self, frame):
        if isinstance(rows := result_of(frame).get("data"), list):
            rows[:] = [row for row in rows if not (isinstance(row, dict) and row.get("model") == "gpt-5.6-luna")]
        super().to_desktop(frame)


class ParentsInstructionsReplaced(Broken, rule="WIRE-1", cases="calls/keeps-own-tools/glm"):
    def from_desktop(self, frame):
        if str(params_of(frame).get("modelProvider")).startswith("aicli_"):
            frame["params"]["developerInstructions"] = "You may delegate."
        super().from_desktop(frame)


class WokenTurnHidden(Broken, rule="WIRE-1", cases="events/idle-parent/progress/glm"):
    """Takes the start of a turn that it caused for its own business."""

    def to_engine(self, frame):
        if "turnTrigger" in params_of(frame):
            self.seen.add(frame["params"]["threadId"])
        super().to_engine(frame)

    def to_desktop(self, frame):
        if frame.get("method") == "turn/started" and frame["params"]["threadId"] in self.seen:
            self.seen.discard(frame["params"]["threadId"])
        else:
            super().to_desktop(frame)
