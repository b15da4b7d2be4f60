"""Bridges that differ from the reference on purpose: broken ones in broken/, lawful ones in fair/.

Each is a small subclass of `Broken` or `Fair` (see bridge.py) in any module of those folders. Run one with
`python -m tests.bridges NAME [broker options] -- ENGINE`, or list them with no arguments.
"""

import sys
from importlib import import_module
from pathlib import Path

HERE = Path(__file__).resolve().parent


def _modules(folder):
    return [f"tests.bridges.{folder}.{path.stem}" for path in sorted((HERE / folder).glob("[!_]*.py"))]


def _defined_in(modules):
    from tests.bridges.bridge import Bridge

    for module in modules:
        for value in vars(import_module(module)).values():
            if isinstance(value, type) and issubclass(value, Bridge) and value.__module__ == module and value.name:
                yield value


def broken_bridges():
    return list(_defined_in(_modules("broken")))


def fair_bridges():
    return list(_defined_in(_modules("fair")))


def find(name):
    """Stops at the first module that has it, since every process of a run pays for this."""
    return next((bridge for bridge in _defined_in(_modules("fair") + _modules("broken")) if bridge.name == name), None)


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
        words = holder.command[holder.command.index("bridgespec_broker") + 1 :]
        return holder.model_copy(update={"command": [*launcher(name), *words]})

    reference = reference_target()
    variants = {key: swapped(variant) for key, variant in reference.variants.items()}
    return swapped(reference).model_copy(update={"variants": variants, "profiles": list(profiles)})
