"""`bridgespec record`: the command that a desktop runs in place of its bridge."""

import argparse
import shutil
import sys
from datetime import date
from pathlib import Path

from bridgespec.errors import InputError
from bridgespec.text import split_command


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --out FILE --engine COMMAND [--keep-texts | --verbatim] -- COMMAND..."
    parser.epilog = (
        "The bridge must launch {engine} (also in BRIDGESPEC_ENGINE) as its engine. Example: bridgespec record "
        "--out run.jsonl --engine 'codex app-server' -- bridgespec-broker --allow gpt-5.6-luna:high -- {engine}"
    )
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="the recording to begin or continue")
    parser.add_argument(
        "--engine", required=True, metavar="COMMAND", help="the real engine; the bridge's arguments for it are added"
    )
    kept = parser.add_mutually_exclusive_group()
    kept.add_argument(
        "--keep-texts",
        dest="kept",
        action="store_const",
        const="texts",
        help="keep the message texts; still scrub credentials, reasoning and paths outside them",
    )
    kept.add_argument(
        "--verbatim",
        dest="kept",
        action="store_const",
        const="everything",
        help="scrub nothing: the file holds every credential, reasoning and path that passes",
    )
    parser.set_defaults(kept="structure")


def execute(args: argparse.Namespace) -> int:
    from bridgespec.recorder import SCRUBBER
    from bridgespec.recorder.log import open_log
    from bridgespec.recorder.session import record

    if not args.command:
        raise InputError("record needs the bridge's command after --, such as: -- bridgespec-broker -- {engine}")
    engine = _split(args.engine)
    bridge = [_find("bridge", args.command[0]), *args.command[1:]] if args.command[0] != "{engine}" else args.command
    # Only the programs' names: the rest of a command line may hold paths and keys.
    header = {
        "recording": args.out.stem,
        "bridge": Path(args.command[0]).name,
        "engine": Path(engine[0]).name,
        "models": "not stated",
        "recorded": date.today().isoformat(),
        "kept": args.kept,
        "scrubber": SCRUBBER,
    }
    with open_log(args.out, header) as log:
        status = record(log, bridge, engine)
    if "desktop" in log.parties and "engine" not in log.parties:
        print(
            "bridgespec: nothing passed through {engine}, so the recording lacks the engine's pipe; "
            "make the bridge launch {engine} or BRIDGESPEC_ENGINE",
            file=sys.stderr,
        )
    return status


def _split(command: str) -> list[str]:
    try:
        words = [command] if shutil.which(command) else split_command(command)
    except ValueError as error:
        raise InputError(f"--engine: {error}") from None
    if not words:
        raise InputError("--engine: the command is empty")
    return [_find("engine", words[0]), *words[1:]]


def _find(role: str, program: str) -> str:
    """The absolute path, since the bridge may launch its engine from another directory."""
    if found := shutil.which(program):
        return str(Path(found).absolute())
    raise InputError(f"cannot start the {role}: {program} is not an executable file or a command on PATH")
