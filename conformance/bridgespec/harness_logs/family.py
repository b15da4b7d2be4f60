"""Which log is whose parent, and the tree that this makes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from bridgespec.harness_logs.logfile import LOG_NAME
from bridgespec.harness_logs.session import PLACEHOLDER, Session
from bridgespec.text import clip, printable

#: The runtime files a session under ROOT/--WORKING-DIRECTORY--/ID/.
_PROJECT_FOLDER = re.compile(r"--.*--|_no-cwd")
#: Deeper levels are drawn at this indent, which keeps a long chain of forks from growing as a square.
_MAX_INDENT = 120


class Families:
    def __init__(self, sessions: Sequence[Session]) -> None:
        self._sessions = sessions
        self.parents: dict[Session, Session] = {}
        #: For a session that names a parent and has none in `parents`: why not.
        self.orphans: dict[Session, str] = {}
        #: One session of each ring of sessions that descend from themselves.
        self.own_ancestors: set[Session] = set()

        files = {session: session.path.resolve() for session in sessions}
        ids_in: defaultdict[Path, set[str]] = defaultdict(set)
        for session, file in files.items():
            ids_in[file.parent].add(session.header.id)
        roots = {session: _sessions_root(file, len(ids_in[file.parent])) for session, file in files.items()}
        by_id = defaultdict(list)
        for session in sessions:
            by_id[roots[session], session.header.id].append(session)
        for session in sessions:
            if (parent_id := session.header.parent_session) is not None:
                self._adopt(session, by_id[roots[session], parent_id])
        self._break_rings()

    def _adopt(self, child: Session, candidates: list[Session]) -> None:
        name = _shown(child.header.parent_session or "")
        # A migrated session leaves its log in the older format beside the new one.
        candidates = [found for found in candidates if found.header.version == child.header.version] or candidates
        if not candidates:
            self.orphans[child] = f"its parent {name} is not among the logs given from its sessions folder"
        elif (child in candidates and PLACEHOLDER.search(name)) or not _copies(candidates):
            self.orphans[child] = f"the id {name} does not tell which log is its parent's"
        else:
            self.parents[child] = candidates[0]

    def _break_rings(self) -> None:
        reached_from: dict[Session, Session] = {}
        for start in self._sessions:
            session = start
            while session in self.parents and session not in reached_from:
                reached_from[session] = start
                session = self.parents[session]
                if reached_from.get(session) is start:
                    self.own_ancestors.add(session)
                    del self.parents[session]

    def trees(self) -> Iterator[tuple[list[Session], list[str]]]:
        """Each family's sessions, parents first, and the lines that draw it."""
        children = defaultdict(list)
        for child, parent in self.parents.items():
            children[parent].append(child)
        for top in self._sessions:
            if top in self.parents:
                continue
            members, lines = [], []
            pending = [(top, "", "")]
            if top in self.orphans:
                lines.append(f"{_shown(top.header.parent_session or '')} (not found)")
                pending = [(top, "`- ", "   ")]
            while pending:
                session, lead, indent = pending.pop()
                members.append(session)
                lines.append(lead + describe(session))
                for place, child in enumerate(reversed(children[session])):
                    branch, below = ("|- ", "|  ") if place else ("`- ", "   ")
                    pending.append((child, indent + branch, (indent + below)[:_MAX_INDENT]))
            yield members, lines


def describe(session: Session) -> str:
    header = session.header
    if header.parent_session is None:
        kind = "root"
    elif not session.delegated:
        kind = "undelegated fork"
    else:
        kind = _shown(str(session.descriptor.value)) if session.descriptor else "child"
    facts = [kind, f"depth {header.delegation_depth}", f"format {header.version}"]
    if 0 < session.inherited <= len(session.lines):
        facts.append(f"inherits {session.inherited:,} of {len(session.lines):,} events")
    if len(session.find("turn/start")) > len(session.find("turn/end")):
        facts.append("last turn open")
    if session.torn:
        facts.append("torn at the end")
    return f"{_shown(header.id)} ({', '.join(facts)})"


def _sessions_root(file: Path, sessions_in_folder: int) -> Path:
    """The folder within which ids are unique."""
    folder = file.parent
    if _PROJECT_FOLDER.fullmatch(folder.parent.name):
        return folder.parent.parent
    # Either session folders were copied out of their project folder, or a family's logs lie side by side.
    return folder.parent if sessions_in_folder == 1 and LOG_NAME.fullmatch(file.name) else folder


def _copies(sessions: Sequence[Session]) -> bool:
    """Whether all are one log, as when it was decompressed beside itself."""
    return all((other.header, other.exact) == (sessions[0].header, sessions[0].exact) for other in sessions[1:])


def _shown(name: str) -> str:
    return printable(clip(name, 100)).replace("\n", "\\n")
