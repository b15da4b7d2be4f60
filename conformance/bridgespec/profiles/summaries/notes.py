"""A thread's messages, and which of them are progress."""

from dataclasses import dataclass

from bridgespec.judge.frames.reading import text
from bridgespec.trace import Json
from bridgespec_spec.files import data

_NAMES = data("profiles/summaries.yaml")
PREFIX: str = _NAMES["id_prefix"]
TOOL_ITEMS: list[str] = _NAMES["tool_items"]


@dataclass(slots=True, eq=False)
class Note:
    """An agent message, as far as the engine has sent it, and its summary, as far as the bridge has."""

    id: str
    #: The desktop has unsubscribed since it began, so nothing is owed for it.
    unheard: bool
    #: The bridge may leave it without a summary.
    optional: bool = False
    phase: object = None
    text: str = ""
    whole: bool = False
    progress: bool = False
    #: Where and when the engine last told something that the summary needs.
    at: int = 0
    t_ms: float = 0
    #: The summary's latest method, and how many characters its deltas have held.
    stage: str | None = None
    shown: int = 0
    #: Its deltas are placeholders, which do not add up to its text.
    scrubbed: bool = False
    #: Its summary has broken a rule, and the rest of it would only repeat that.
    faulted: bool = False


class Notes(dict[str, Note]):
    """One turn's messages, by id. An id that comes again counts once."""

    def __init__(self) -> None:
        self._undecided: list[Note] = []

    def take(self, item: Json, *, whole: bool, unheard: bool = False) -> list[Note]:
        """Follow one item. Returns the notes that it changed."""
        if item.get("type") in TOOL_ITEMS:
            followed, self._undecided = self._undecided, []
            for note in followed:
                note.progress = True
            return followed
        if item.get("type") != "agentMessage":
            return []
        name = str(item.get("id"))
        note = self.setdefault(name, Note(name, unheard))
        if note.whole:
            return []
        note.phase, note.text, note.whole = item.get("phase"), text(item.get("text")) or "", whole
        note.progress = note.phase == "commentary"
        if self._undecided:
            # Of several messages before one tool item, only the last is sure to be about it.
            self._undecided[-1].optional = True
        if whole and note.phase is None:
            self._undecided.append(note)
        return [note]
