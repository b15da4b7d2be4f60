"""What a target keeps on disk: searched for message text, and damaged on purpose."""

import contextlib
import os
import re
import string
from base64 import b64decode
from collections.abc import Iterator
from pathlib import Path

from bridgespec.live.target import Scratch

#: A stretch that reads the same however a file quotes or escapes it, and is too long to be there by chance.
_PLAIN_STRETCH = re.compile(r"[A-Za-z0-9-]+(?: [A-Za-z0-9-]+){2,6}")
_INNER_WORD = re.compile(rb" ([A-Za-z0-9-]+)(?= )")
_SHORTEST_SECRET = 16
_BASE64_DIGITS = (string.ascii_letters + string.digits + "+/").encode()
#: With every digit turned into `A`, a long run has a fixed start, which is found ten times as fast as a class.
_DIGITS_AS_A = bytes(ord("A") if byte in _BASE64_DIGITS else 0 for byte in range(256))
_LONG_RUN = re.compile(b"A" * _SHORTEST_SECRET + b"A+")
_LARGEST_FILE = 256 * 2**20
_DAMAGE = b'\xff"\x00{'


def secret_in(text: str) -> str | None:
    """The part of a message to look for on disk."""
    stretch = max(_PLAIN_STRETCH.findall(text[:400]), key=len, default="")
    return stretch if len(stretch) >= _SHORTEST_SECRET else None


def _decoded_base64(content: bytes) -> bytes:
    """Many JSON libraries write bytes this way."""
    runs = {content[run.start() : run.end()] for run in _LONG_RUN.finditer(content.translate(_DIGITS_AS_A))}
    # The filler completes the last group, whose padding is no part of the run.
    return b" ".join(b64decode(run + b"A" * (-len(run) % 4)) for run in runs)


class DiskWatch:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._searched: dict[Path, tuple[int, int, int]] = {}

    def _files(self) -> Iterator[Path]:
        for top in (self._scratch.home, self._scratch.temp, self._scratch.workspaces):
            for folder, _, names in os.walk(top):
                yield from (path for name in names if (path := Path(folder, name)).is_file() and not path.is_symlink())

    def find(self, secrets: set[str]) -> dict[str, str]:
        """The secrets that are on disk, each with the file that holds it. Unchanged files are not read again."""
        found: dict[str, str] = {}
        for path in self._files() if secrets else ():
            with contextlib.suppress(OSError):
                status = path.stat()
                stamp = status.st_size, status.st_mtime_ns, len(secrets)
                if status.st_size > _LARGEST_FILE or self._searched.get(path) == stamp:
                    continue
                self._searched[path] = stamp
                # Without its NULs, UTF-16 reads like UTF-8, and a database shrinks to its contents.
                content = path.read_bytes().translate(None, b"\0")
                content += _decoded_base64(content)
                name = path.relative_to(self._scratch.root).as_posix()
                # One pass for the words saves a pass for each secret.
                words = set(_INNER_WORD.findall(content))
                suspects = (secret for secret in secrets if secret.split()[1].encode() in words)
                found |= {secret: name for secret in suspects if secret.encode() in content}
        return found

    def damage(self, thread_id: str) -> bool:
        """Overwrite the end of this id wherever the home holds it. False if it is nowhere to be seen."""
        whole, damaged = thread_id.encode(), False
        for path in self._files():
            content = path.read_bytes()
            if whole in content:
                path.write_bytes(content.replace(whole, whole[: -len(_DAMAGE)] + _DAMAGE))
                damaged = True
        return damaged
