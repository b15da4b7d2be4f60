"""Stands in for the engine, and joins its stdio to a Unix socket, as the relay did when the original was measured."""

import os
import socket
import sys
import threading

connection = socket.socket(socket.AF_UNIX)
connection.connect(sys.argv[1])


def forward_stdin() -> None:
    while data := os.read(0, 2**16):
        connection.sendall(data)
    os._exit(0)


threading.Thread(target=forward_stdin, daemon=True).start()
while data := connection.recv(2**16):
    sys.stdout.buffer.write(data)
    sys.stdout.flush()
