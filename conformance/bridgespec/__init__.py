"""The conformance runner. `run` and `check` do what the commands of those names do; see docs/python.md."""

from importlib import import_module

# `typing` is slow to import, and every command and every pytest session passes through here.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from bridgespec.api import BridgespecError, CaseReport, InputError, Report, RuleReport, check, render, run

__all__ = ["BridgespecError", "CaseReport", "InputError", "Report", "RuleReport", "check", "render", "run"]

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("bridgespec.api"), name)
