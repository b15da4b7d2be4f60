"""Each case as a test. The first one to run plays all that were selected, so that they share target processes."""

import contextlib
import sqlite3
import tempfile
import warnings
from argparse import Namespace
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from bridgespec.api import parsed, report_of
from bridgespec.cli import run as run_command
from bridgespec.cli.targets import target_of
from bridgespec.errors import InputError
from bridgespec.reporting.api_model import CaseReport, Report
from bridgespec.reporting.publish import Publisher
from bridgespec.reporting.terminal import describe
from bridgespec.running import select
from bridgespec.text import printable, split_command

#: Options of `run` for which pytest has its own.
_INSTEAD = {
    "list": "use --collect-only",
    "fail_fast": "use -x",
    "junit": "use --junit-xml",
    **dict.fromkeys(("json", "html", "save_traces", "write_baseline"), "use `bridgespec run`"),
}
_SHARED_FOLDER = "bridgespec_folder"
_LONGEST_RUN_S = 24 * 3600


class ConformanceWarning(UserWarning):
    """A SHOULD rule is broken."""


class ConformancePlugin:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        from_file = config.inipath and not config.getoption("bridgespec")
        #: What relative paths start from.
        self._folder = config.inipath.parent if config.inipath and from_file else config.invocation_params.dir
        try:
            with contextlib.chdir(self._folder):
                self.args = args = _arguments(config)
                self.selection = select(target_of(args), args.fixtures, args.only, args.shard)
                # Refuses a bad baseline now, and not in every test.
                Publisher(args)
        except InputError as error:
            raise pytest.UsageError(f"bridgespec: {error}") from None
        self._selected: set[str] = set()

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            report.result.append(Cases.from_parent(collector, name="bridgespec", nodeid="bridgespec", plugin=self))
        return report

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._selected = {item.name for item in session.items if isinstance(item, CaseTest)}

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_SHARED_FOLDER] = self._shared_folder

    @cached_property
    def _shared_folder(self) -> str:
        folder = tempfile.TemporaryDirectory(prefix="bridgespec-", ignore_cleanup_errors=True)
        self._config.add_cleanup(folder.cleanup)
        return folder.name

    @cached_property
    def report(self) -> Report:
        """Under xdist no worker knows which tests it will get, so one plays for all and the others wait."""
        folder = getattr(self._config, "workerinput", {}).get(_SHARED_FOLDER)
        if not (folder and Path(folder).is_dir()):
            return self._play()
        with contextlib.closing(sqlite3.connect(Path(folder, "report"), _LONGEST_RUN_S)) as store, store:
            store.execute("BEGIN EXCLUSIVE")
            store.execute("CREATE TABLE IF NOT EXISTS report (json)")
            if row := store.execute("SELECT json FROM report").fetchone():
                return Report.model_validate_json(row[0])
            report = self._play()
            store.execute("INSERT INTO report VALUES (?)", [report.model_dump_json()])
            return report

    @cached_property
    def cases(self) -> dict[str, CaseReport]:
        return {case.id: case for case in self.report.cases}

    def _play(self) -> Report:
        chosen = [case for case in self.selection.cases if case.id in self._selected]
        try:
            with contextlib.chdir(self._folder):
                return report_of(self.args, replace(self.selection, cases=chosen))
        except InputError as error:
            pytest.exit(f"bridgespec: {error}", pytest.ExitCode.USAGE_ERROR)


def _arguments(config: pytest.Config) -> Namespace:
    target = config.getoption("bridgespec") or config.getini("bridgespec")
    words = _split(config.getini("bridgespec_options")) + _split(config.getoption("bridgespec_options") or "")
    args = parsed(run_command.configure, words)
    for name, instead in _INSTEAD.items():
        if getattr(args, name):
            raise InputError(f"--{name.replace('_', '-')} does not work under pytest; {instead}")
    if target.startswith(("http://", "https://")):
        args.url = target
    elif target == "original" or (target.endswith(".toml") and (Path(target).is_file() or " " not in target)):
        args.target = Path(target)
    elif target != "reference":
        args.command = _split(target)
    return args


def _split(line: str) -> list[str]:
    try:
        return split_command(line)
    except ValueError as error:
        raise InputError(f"{line}: {error}") from None


class Cases(pytest.Collector):
    def __init__(self, *, plugin: ConformancePlugin, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.plugin = plugin

    def collect(self) -> Iterator[pytest.Item]:
        self.add_marker("bridgespec")
        for case in self.plugin.selection.cases:
            test = CaseTest.from_parent(self, name=case.id, plugin=self.plugin)
            test.extra_keyword_matches.update(case.scenario.rules)
            yield test
        if self.plugin.args.baseline or self.plugin.args.require_complete:
            yield WholeRunTest.from_parent(self, name="whole-run", plugin=self.plugin)


class _Test(pytest.Item):
    def __init__(self, *, plugin: ConformancePlugin, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.plugin = plugin

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.config.rootpath / "bridgespec", 0, self.name


class CaseTest(_Test):
    def runtest(self) -> None:
        report, case = self.plugin.report, self.plugin.cases[printable(self.name)]
        if any(finding.fails(report.strict) for finding in case.findings):
            advice = f"\nNEXT STEP: {report.advice}" if report.advice else ""
            pytest.fail(describe(case) + advice, pytrace=False)
        if case.reason and report.no_verdict:
            # A skip would let a bridge that never came up pass.
            pytest.fail(f"no verdict: {report.no_verdict}", pytrace=False)
        if any(finding.verdict == "warn" for finding in case.findings):
            warnings.warn_explicit(describe(case), ConformanceWarning, "bridgespec", 0)
        if excuses := [f"{f.rule}: {f.baseline_reason}" for f in case.findings if f.baseline_reason]:
            pytest.xfail(excuses[0])
        if case.reason:
            raise pytest.skip.Exception(f"not checked: {case.reason}", _use_item_location=True)


class WholeRunTest(_Test):
    """What fails a run and belongs to no case."""

    def runtest(self) -> None:
        report = self.plugin.report
        if not report.cases:
            pytest.skip("not checked: no case was selected")
        problems = [f"stale baseline entry {entry}" for entry in report.stale]
        if report.require_complete:
            problems += [f"{rule.id} was not checked: {rule.reason}" for rule in report.rules if rule.is_gap]
        if problems:
            pytest.fail("\n".join(problems), pytrace=False)
