"""Placeholders: equal for equal texts, keyed so that no text can be guessed, and as faulty as the text they replace."""

import hmac
import re
from collections import OrderedDict
from collections.abc import Callable
from typing import TypeVar

from bridgespec.recorder import PLACEHOLDER_START
from bridgespec.recorder.allowed import LIMITS, MARKS
from bridgespec.text import utf16_units

K = TypeVar("K")

WRAPPER_TAG = re.compile(r"</?aicli_background_event>")
#: What the rules and schemas react to inside a text: the wrapper's tags, NUL and lone surrogates.
_NOTABLE = re.compile(f"{WRAPPER_TAG.pattern}|[\0\ud800-\udfff]")
_PATH_PART = re.compile(r"^[A-Za-z]:|[^/\\]+")
_LABEL_BYTES = 6
#: A bridge relays or quotes a text soon after it got it, so only the latest are remembered.
_REMEMBERED, _QUOTABLE = 50_000, 500
#: Cutting at more quotations would only spell out the text around a one-letter message.
_MOST_QUOTATIONS = 8
#: A shorter text is found in the bridge's own prose by chance. Its placeholder there would look like a leak.
_COINCIDENCE = 10


class Texts:
    """A text from the desktop or the engine gets one placeholder; one that the bridge composed is taken apart."""

    def __init__(self, key: bytes, composed: dict[bytes, str], remember: Callable[[bytes, str], None]) -> None:
        self._keyed = hmac.new(key, digestmod="sha256")
        self._composed = composed
        self._remember = remember
        self._received: OrderedDict[bytes, str] = OrderedDict()
        self._quotable: OrderedDict[str, str] = OrderedDict()

    def label(self, text: str) -> str:
        return self._digest(text)[:_LABEL_BYTES].hex()

    def placeholder(self, text: str, digest: bytes | None = None) -> str:
        if not text.strip():
            return text
        placeholder = f"{PLACEHOLDER_START}{(digest or self._digest(text))[:_LABEL_BYTES].hex()}]"
        if notable := _NOTABLE.findall(text):
            placeholder += "".join(dict.fromkeys("\ud800" if found >= "\ud800" else found for found in notable))
        return as_overlong(placeholder, text, LIMITS["message"])

    def path(self, path: str) -> str:
        """Keeps which paths are absolute, inside one another, or equal but for case."""

        def rename(found: re.Match[str]) -> str:
            part = found[0]
            if re.fullmatch(r"\.\.?|[A-Za-z]:", part):
                return part
            name = f"p{self.label(part.casefold())[:8]}"
            return name if part == part.casefold() else name.upper()

        return _PATH_PART.sub(rename, path)

    def received(self, text: str, *, keep: bool = False) -> str:
        """Whatever a text first became, it stays, so that a frame relayed unchanged is still equal to its original."""
        digest = self._digest(text)
        scrubbed = self._known(digest) or (text if keep else self.placeholder(text, digest))
        _put(self._received, digest, scrubbed, _REMEMBERED)
        return scrubbed

    def sent(self, text: str, take_apart: Callable[[str], str]) -> str:
        digest = self._digest(text)
        scrubbed = self._known(digest)
        if scrubbed is None:
            scrubbed = self._composed[digest] = take_apart(text)
            self._remember(digest, scrubbed)
        return scrubbed

    def may_be_quoted(self, text: str, scrubbed: str, *, is_message: bool) -> None:
        if text.strip() and (is_message or len(text) >= _COINCIDENCE):
            _put(self._quotable, text, scrubbed, _QUOTABLE)

    def around_quotations(self, text: str, *, in_refusal: bool = False) -> str:
        """Each quoted text as its own placeholder, and one for each stretch between them."""
        shortest = _COINCIDENCE if in_refusal else 1
        quoted = sorted((q for q in self._quotable if len(q) >= shortest and q in text), key=len, reverse=True)
        quoted += [mark for mark in MARKS if mark in text]
        # Even positions hold what is still to be scrubbed.
        pieces = [text]
        for quotation in quoted:
            for at in range(len(pieces) - 1, -1, -2):
                while quotation in pieces[at] and len(pieces) < 2 * _MOST_QUOTATIONS:
                    before, _, after = pieces[at].rpartition(quotation)
                    pieces[at : at + 1] = before, self._quotable.get(quotation, quotation), after
        return "".join(piece if at % 2 else self.placeholder(piece) for at, piece in enumerate(pieces))

    def _digest(self, text: str) -> bytes:
        keyed = self._keyed.copy()
        keyed.update(text.encode(errors="surrogatepass"))
        return keyed.digest()[:16]

    def _known(self, digest: bytes) -> str | None:
        return self._composed.get(digest) or self._received.get(digest)


def as_overlong(scrubbed: str, text: str, limit: int) -> str:
    """Pad `scrubbed` past `limit` if `text` is past it, in code points or only in UTF-16 units."""
    if len(text) > limit:
        return scrubbed.ljust(limit + 1, ".")
    if 2 * len(text) > limit and utf16_units(text) > limit:
        return scrubbed + "\U0001f7e6" * ((limit - utf16_units(scrubbed)) // 2 + 1)
    return scrubbed


def _put(latest: OrderedDict[K, str], key: K, value: str, most: int) -> None:
    latest[key] = value
    latest.move_to_end(key)
    if len(latest) > most:
        latest.popitem(last=False)
