"""The pytest plugin. Every pytest session loads this file, so it only declares options until one of them is set."""

import pytest

_TARGET = "the bridge to test: a target file, a URL, a command with {engine} in it, or `reference`"
_OPTIONS = "options and fixtures of `bridgespec run`, such as --strict or --profile permits"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("bridgespec")
    group.addoption("--bridgespec", metavar="TARGET", help=_TARGET)
    group.addoption("--bridgespec-options", metavar="WORDS", help=_OPTIONS)
    parser.addini("bridgespec", _TARGET)
    parser.addini("bridgespec_options", _OPTIONS)


def pytest_configure(config: pytest.Config) -> None:
    given = config.getoption("bridgespec")
    if config.getini("bridgespec") if given is None else given:
        config.addinivalue_line("markers", "bridgespec: a case of the bridgespec conformance suite")
        # Whoever names single files or tests wants those alone.
        if given or any((config.invocation_params.dir / word).is_dir() for word in config.args):
            from bridgespec.pytest_plugin.session import ConformancePlugin

            config.pluginmanager.register(ConformancePlugin(config))
