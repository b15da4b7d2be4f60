"""Bridges that differ from the reference on purpose: broken ones in broken/, lawful ones in fair/.

Each is a small subclass of `Broken` or `Fair` (see bridge.py) in any module of those folders. Run one with
`python -m tests.bridges NAME [broker options] -- ENGINE`, or list them with no arguments.
"""

import sys
from importlib import import_module
from pathlib import Path

HERE = Path(__file__).resolve().parent


def _files(folder):
    return sorted((HERE / folder).glob("[!_]*.py"))


def _defined_in(files):
    from tests.bridges.bridge import Bridge

    for module in (f"tests.bridges.{path.parent.name}.{path.stem}" for path in files):
        for value in vars(import_module(module)).values():
            if isinstance(value, type) and issubclass(value, Bridge) and value.__module__ == module and value.name:
                yield value


def broken_bridges():
    return list(_defined_in(_files("broken")))


def fair_bridges():
    return list(_defined_in(_files("fair")))


def find(name):
    """Imports the likely file first, since every process of a run pays for this."""
    header = f"class {name.replace('-', '')}(".encode()
    files = sorted(_files("broken") + _files("fair"), key=lambda path: header not in path.read_bytes().lower())
    return next((bridge for bridge in _defined_in(files) if bridge.name == name), None)


def launcher(name):
    """What stands in for `bridgespec-broker`, from any directory."""
    return [sys.executable, str(HERE), name]


def command(name, *options):
    """The words after `bridgespec run --`."""
    return [*launcher(name), "--home", "{home}", "--permits", "{permits}", *options, "--", "{engine}"]


def target(name, profiles=()):
    """The reference's `Target`, variants included, with this bridge in the broker's place."""
    from bridgespec.live.target import reference_target

    def swapped(holder):
        if not holder.command:
            return holder
        words = holder.command[holder.command.index("bridgespec_broker") + 1 :]
        return holder.model_copy(update={"command": [*launcher(name), *words]})

    reference = reference_target()
    variants = {key: swapped(variant) for key, variant in reference.variants.items()}
    return swapped(reference).model_copy(update={"variants": variants, "profiles": list(profiles)})


def http_target(name, profiles=()):
    """This bridge as a server that the runner starts."""
    from bridgespec.live.target import choose_target

    words = [*launcher(name), "--home", "{home}", "--permits", "{permits}", "--http", "{port}"]
    return choose_target(None, words, profiles, url="http://127.0.0.1:{port}")
