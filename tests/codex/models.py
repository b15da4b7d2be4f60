"""Scripted models: a Responses server on loopback that holds each request until the test answers it."""

import itertools
import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

#: Only a failing test waits this long.
PATIENCE_S = 20
USAGE = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
_numbers = itertools.count(1)


def message(text, phase="final_answer"):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "id": f"msg_{next(_numbers)}", "role": "assistant", "phase": phase, "content": content}


def reasoning(text):
    content = [{"type": "reasoning_text", "text": text}]
    return {"type": "reasoning", "id": f"rs_{next(_numbers)}", "summary": [], "content": content}


def tool_call(tool, arguments):
    number = next(_numbers)
    names = {"id": f"fc_{number}", "call_id": f"call_{number}", "name": tool}
    return {"type": "function_call", **names, "arguments": json.dumps(arguments)}


def strict_objection(history):
    """Why a provider as strict as DeepSeek's would reject this history, if it would."""
    open_calls = set()
    for item in history:
        if item["type"] == "function_call":
            open_calls.add(item["call_id"])
        elif item["type"] == "function_call_output":
            if not item.get("call_id"):
                return "a tool output has no call id"
            open_calls.discard(item["call_id"])
        elif item["type"] == "message" and open_calls:
            return "a message stands between a tool call and its result"
    return None


class ModelRequest:
    """One request of the engine. It is `open` until it is answered or the engine hangs up."""

    def __init__(self, connection, headers, body):
        self._connection = connection
        self.thread = headers["thread-id"]
        self.body = body
        self.history = body["input"]
        self.open = True

    @property
    def texts(self):
        """Every message and tool output in the history, oldest first."""
        parts = [item.get("content") or item.get("output") or [] for item in self.history]
        return [part if isinstance(part, str) else "".join(p.get("text", "") for p in part) for part in parts if part]

    def answer(self, *items):
        response = {"id": f"resp_{next(_numbers)}"}
        events = [{"type": "response.created", "response": response}]
        for item in items:
            if item["type"] in ("message", "reasoning"):
                kind = "output_text" if item["type"] == "message" else "reasoning_text"
                delta = {"item_id": item["id"], "content_index": 0, "delta": item["content"][0]["text"]}
                events.append({"type": "response.output_item.added", "item": {**item, "content": []}})
                events.append({"type": f"response.{kind}.delta", **delta})
            events.append({"type": "response.output_item.done", "item": item})
        events.append({"type": "response.completed", "response": {**response, "usage": USAGE}})
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        self._send("200 OK", "text/event-stream", stream)

    def reject(self, reason):
        self._send("400 Bad Request", "application/json", json.dumps({"error": {"message": reason}}))

    def _send(self, status, content_type, body):
        self.open = False
        head = f"HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nConnection: close\r\n\r\n"
        self._connection.sendall((head + body).encode())
        # The engine may have read the last event and hung up already.
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_WR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        # The built-in provider tries a websocket first; only this status makes it fall back at once.
        self.send_error(426)

    def do_POST(self):
        models, self.close_connection = self.server, True
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = ModelRequest(self.connection, self.headers, body)
        if self.path.startswith("/strict") and (objection := strict_objection(request.history)):
            models.objections.append(objection)
            request.reject(objection)
        with models.changed:
            models.requests.append(request)
            models.changed.notify_all()
        with suppress(ConnectionError):
            self.rfile.read()
        with models.changed:
            request.open = False
            models.changed.notify_all()

    def log_message(self, *_):
        pass


class ScriptedModels(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        #: What the strict parent provider rejected.
        self.objections = []
        self.changed = threading.Condition()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def wait(self, find, what):
        with self.changed:
            found = self.changed.wait_for(find, PATIENCE_S)
        assert found, f"the scripted models waited in vain for {what}; rejected: {self.objections}"
        return found

    def open_requests(self, thread):
        return [request for request in self.requests if request.open and request.thread == thread]
