"""The `bridgespec` command. Each subcommand is a module with `configure(parser)` and `execute(args)`."""

import argparse
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from bridgespec.errors import BridgespecError

# Only the chosen module is imported, so that `--help` and `explain` do not pay for the runner.
COMMANDS = {
    "run": "run the conformance suite against a bridge",
    "check": "judge recordings, DeepSeek Harness logs or one tool call; starts nothing",
    "record": "stand in for a bridge and record both of its pipes",
    "fuzz": "drive a bridge with generated sequences, and shrink a failure to a scenario",
    "explain": "show a rule or an error code",
    "diff": "name the changes to the contract that break implementers",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # Everything after the first `--` is the target's command, its own `--` included.
    split = words.index("--") if "--" in words else len(words)
    own, target = words[:split], words[split + 1 :] if split < len(words) else None
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")

    parser = argparse.ArgumentParser(
        prog="bridgespec", description="Check a bridge between GLM or DeepSeek parents and OpenAI children."
    )
    commands = parser.add_subparsers(dest="name", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if own[:1] == [name]:
            import_module(f"{__name__}.{name}").configure(subparser)
    args = parser.parse_args(own, argparse.Namespace(command=target))
    try:
        status: int = import_module(f"{__name__}.{args.name}").execute(args)
    except BridgespecError as error:
        from bridgespec.text import printable

        print(f"bridgespec: {printable(str(error))}", file=sys.stderr)
        return error.status
    except (KeyboardInterrupt, BrokenPipeError):
        return 3
    except Exception:
        import traceback

        # Python's own status would be 1, which accuses the target.
        print(f"bridgespec: the runner itself failed\n{traceback.format_exc()}", file=sys.stderr)
        return 3
    if argv is None:
        # The process is about to end, and a last collection over every trace would take over a second.
        gc.freeze()
    return status
