"""`bridgespec-broker`. The engine is started before anything heavy is imported, so that the two start up together."""

from __future__ import annotations

import argparse
import gc
import os
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from bridgespec_broker.errors import StartupError, warn

if TYPE_CHECKING:
    from bridgespec_broker.permits import Permits
    from bridgespec_broker.store import Store

_ALWAYS_ON = ("core", "permits")
_PROFILES = "bridgespec_broker.profiles"


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    split = words.index("--") if "--" in words else len(words)
    options, engine_command = words[:split], words[split + 1 :]
    try:
        parser = _parser()
        profiles = [_load_profile(name) for name in _profile_names(options)]
        for profile in profiles:
            if hasattr(profile, "configure"):
                profile.configure(parser)
        args = parser.parse_args(options)
        if bool(args.http) == bool(engine_command):
            parser.error("give either the engine's command, as in `-- codex app-server`, or --http")
        if args.http and profiles:
            parser.error("over HTTP the only profiles are core and permits")
        return _serve_http(args) if args.http else _serve_stdio(args, engine_command, profiles)
    except StartupError as error:
        warn(str(error))
        return 2
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bridgespec-broker",
        usage="%(prog)s [options] -- ENGINE...\n       %(prog)s [options] --http [HOST:]PORT",
        description="Let GLM and DeepSeek agents in Codex delegate to background OpenAI agents.",
        epilog="example: bridgespec-broker --allow gpt-5.6-luna:high -- codex app-server",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--home", type=Path, metavar="DIR", help="where the store's folder goes (default: $CODEX_HOME, or ~/.codex)")
    add(
        "--allow",
        type=_allowance,
        action="append",
        default=[],
        metavar="MODEL:EFFORT",
        help="repeatable; * matches any text",
    )
    add("--permits", type=Path, metavar="FILE", help="a JSON permit file, read again whenever it changes")
    add("--profile", action="append", default=[], metavar="NAME", help="switch a profile on; repeatable")
    add(
        "--parent-provider",
        action="append",
        default=["aicli_*"],
        metavar="GLOB",
        help="a provider whose threads may delegate, besides aicli_*; repeatable",
    )
    add("--http", type=_address, metavar="[HOST:]PORT", help="serve the HTTP binding (default host: 127.0.0.1)")
    return parser


def _allowance(text: str) -> tuple[str, str]:
    model, _, effort = text.rpartition(":")
    if not (model and effort):
        raise argparse.ArgumentTypeError(f"{text!r} is not MODEL:EFFORT, such as gpt-5.6-luna:high or '*:*'")
    return model, effort


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not [HOST:]PORT, such as 8750 or 127.0.0.1:8750")
    return host.strip("[]") or "127.0.0.1", int(port)


def _profile_names(options: list[str]) -> list[str]:
    """Profiles add options of their own, so they are picked out before the rest is parsed."""
    picker = argparse.ArgumentParser(prog="bridgespec-broker", add_help=False, allow_abbrev=False)
    picker.add_argument("--profile", action="append", default=[])
    return [name for name in dict.fromkeys(picker.parse_known_args(options)[0].profile) if name not in _ALWAYS_ON]


def _load_profile(name: str) -> ModuleType:
    from pkgutil import iter_modules

    known = [module.name for module in iter_modules(import_module(_PROFILES).__path__) if module.name[0] != "_"]
    if name not in known:
        raise StartupError(f"there is no profile {name!r}; choose from {', '.join([*_ALWAYS_ON, *known])}")
    return import_module(f"{_PROFILES}.{name}")


def _open(args: argparse.Namespace) -> tuple[Store, Permits]:
    from bridgespec_broker.permits import Permit, Permits
    from bridgespec_broker.store import Store

    if not args.allow and not args.permits:
        warn("no model is allowed, so every delegation will be refused; give --allow MODEL:EFFORT or --permits FILE")
    home = args.home or Path(os.environ.get("CODEX_HOME") or "~/.codex")
    return Store(home.expanduser()), Permits([Permit(*pair) for pair in args.allow], args.permits)


def _serve_stdio(args: argparse.Namespace, engine_command: list[str], profiles: list[ModuleType]) -> int:
    from bridgespec_broker.stdio.engine_process import EngineProcess

    with EngineProcess(engine_command) as engine:
        # Modules and schemas last as long as the process, so collecting them only delays its start and its exit.
        gc.disable()
        from bridgespec_broker.stdio.serve import serve

        gc.freeze()
        gc.enable()
        store, permits = _open(args)
        try:
            serve(engine, store, permits, args, profiles)
        finally:
            store.close()
    gc.freeze()
    return engine.exit_status


def _serve_http(args: argparse.Namespace) -> int:
    from bridgespec_spec.extras import missing_extra

    if advice := missing_extra("http", "starlette", "uvicorn"):
        raise StartupError(f"--http {advice}")
    from bridgespec_broker.http.serve import serve

    store, permits = _open(args)
    try:
        serve(args.http, store, permits)
    finally:
        store.close()
    return 0
