"""Just enough of an engine to start threads. Turns run until interrupted; tests send all else through `say`."""

import json
import sys
import uuid


def send(frame):
    sys.stdout.buffer.write(json.dumps(frame).encode() + b"\n")
    sys.stdout.buffer.flush()


def thread(thread_id, params):
    settings = {"model": params.get("model", "luna"), "modelProvider": params.get("modelProvider", "openai")}
    record = {"id": thread_id, "sessionId": thread_id, "cwd": "/project", "reasoningEffort": "high", **settings}
    return {"thread": record, "approvalPolicy": "never", "sandbox": {"type": "readOnly"}}


for line in sys.stdin.buffer:
    frame = json.loads(line)
    method, params, after = frame.get("method"), frame.get("params") or {}, None
    if method is None:
        send({"method": "answered", "params": frame})
        continue
    if method == "say":
        sys.stdout.buffer.write(params["line"].encode() + b"\n")
        sys.stdout.buffer.flush()
        continue
    if method == "exit":
        sys.exit(params["status"])
    result = params
    if method in ("thread/start", "thread/resume", "thread/read"):
        result = thread(params.get("threadId") or str(uuid.uuid4()), params)
    elif method == "turn/start":
        result = {"turn": {"id": str(uuid.uuid4())}}
        after = {"method": "turn/started", "params": {"threadId": params["threadId"], **result}}
    elif method == "turn/interrupt":
        turn = {"id": params["turnId"], "status": "interrupted"}
        after = {"method": "turn/completed", "params": {"threadId": params["threadId"], "turn": turn}}
    send({"id": frame["id"], "result": result})
    if after:
        send(after)
