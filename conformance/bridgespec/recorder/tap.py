"""What the bridge launches as its engine: the real engine, with both pipes reported to the recorder."""

import json
import socket
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from bridgespec.recorder.pipes import Observer, stand_in, start


def _reporter(port: int, greeting: str) -> Observer:
    link = socket.create_connection(("127.0.0.1", port))
    # A long chunk is sent in two writes, and the second would wait 40 ms for the first to be acknowledged.
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection = Connection(link.detach())
    connection.send_bytes(greeting.encode())

    def report(chunk: bytes) -> None:
        # Waiting for the receipt keeps each record ahead of its effects. Without a recorder, traffic still flows.
        with suppress(OSError, EOFError):
            connection.send_bytes(chunk)
            connection.recv_bytes()

    return report


def main(settings_file: str, *arguments: str) -> int:
    settings = json.loads(Path(settings_file).read_bytes())
    inward, outward = (_reporter(settings["port"], greeting) for greeting in settings["greetings"])
    return stand_in(start([*settings["engine"], *arguments]), inward, outward)


if __name__ == "__main__":
    raise SystemExit(main(*sys.argv[1:]))
