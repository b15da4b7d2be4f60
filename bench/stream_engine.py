"""A tiny engine that answers every request, and answers `stream` with that many text deltas first."""

import json
import sys

THREAD = "01a2d5a1-4108-71a3-a5dc-22e81a48ea49"
PARAMS = {"threadId": THREAD, "turnId": THREAD, "itemId": "msg_0001", "delta": "a few more words of it"}
DELTA = json.dumps({"method": "item/agentMessage/delta", "params": PARAMS, "emittedAtMs": 1798880429667}) + "\n"

write, delta = sys.stdout.buffer.write, DELTA.encode()
for line in sys.stdin.buffer:
    request = json.loads(line)
    for _ in range(request["params"].get("count", 0)):
        write(delta)
    write(json.dumps({"id": request["id"], "result": {}}).encode() + b"\n")
    sys.stdout.flush()
