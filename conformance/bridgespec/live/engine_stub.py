"""The process that a target launches as its engine. It joins its own stdio to the runner over loopback.

It runs as a script without site packages, because every target process pays for its start.
"""

import _thread
import os
import socket
import sys

#: Each block from the runner has one of these, four bytes of length, and the data.
STDOUT, STDERR, EXIT = b"O", b"E", b"X"


def _forward_stdin(connection: socket.socket) -> None:
    try:
        while data := os.read(0, 2**18):
            connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
    except OSError:
        os._exit(1)


def _main(port: int, token: str) -> int:
    with socket.socket() as connection:
        connection.connect(("127.0.0.1", port))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sendall(f"{token} {os.getpid()}\n".encode())
        _thread.start_new_thread(_forward_stdin, (connection,))
        blocks = connection.makefile("rb")
        while head := blocks.read(5):
            data = blocks.read(int.from_bytes(head[1:]))
            if head[:1] == EXIT:
                return int(data)
            stream = sys.stdout.buffer if head[:1] == STDOUT else sys.stderr.buffer
            stream.write(data)
            stream.flush()
    return 1


if __name__ == "__main__":
    try:
        os._exit(_main(int(sys.argv[1]), sys.argv[2]))
    except OSError:
        os._exit(1)
