"""Servers for the tests, each on a loopback port of its own, and a plain client."""

import contextlib
import http.client
import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

TOKEN = "a-token-for-the-tests"


@contextlib.contextmanager
def serving(launcher, home, token=TOKEN):
    command = [*launcher, "--home", str(home), "--allow", "*:*", "--http", "0"]
    env = os.environ | {"BRIDGESPEC_TOKEN": token}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as process:
        try:
            yield process.stderr.readline().split()[-1], process
        finally:
            process.kill()


@contextlib.contextmanager
def answering(answer):
    """`answer(handler)` gives a status, headers and a body. Yields the URL, and the paths that were asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            asked.append(self.path)
            status, headers, body = answer(self)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        do_POST = do_DELETE = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def send(url, method, path, body=None, **headers):
    """Sends a request, and leaves its answer unread. A header that is None is left out."""
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"} | {
        name.replace("_", "-"): value for name, value in headers.items()
    }
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)
    data = json.dumps(body) if isinstance(body, dict) else body
    connection.request(method, path, data, {name: value for name, value in headers.items() if value is not None})
    return connection


def ask(url, method, path, body=None, **headers):
    with contextlib.closing(send(url, method, path, body, **headers)) as connection:
        response = connection.getresponse()
        return response.status, json.loads(response.read() or "null")
