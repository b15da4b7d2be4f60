"""A target: how to start the bridge under test, and what it claims."""

import json
import os
import re
import shlex
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from bridgespec.errors import InputError, NoVerdictError
from bridgespec.files import Strict, read_text, validated
from bridgespec.profiles import optional_profiles, placeholders_of
from bridgespec_spec import FIXTURES_DIR

ParentKind = Literal["glm", "deepseek"]
_EVERYTHING_PERMITTED = {"format": 1, "permits": [{"model": "*", "effort": "*"}]}


@dataclass(frozen=True, slots=True)
class Scratch:
    """The folders of one session. They last across its restarts."""

    root: Path

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def temp(self) -> Path:
        return self.root / "temp"

    @property
    def workspaces(self) -> Path:
        return self.root / "work"

    @property
    def permits(self) -> Path:
        return self.root / "permits.json"

    def create(self) -> None:
        for folder in (self.home, self.temp, self.workspaces):
            folder.mkdir()
        self.permits.write_text(json.dumps(_EVERYTHING_PERMITTED), encoding="utf-8")


@dataclass(frozen=True, slots=True)
class Launch:
    argv: list[str]
    env: dict[str, str]


class ParentModel(Strict):
    model: str
    provider: str


class Variant(Strict):
    """Another way to start the same bridge, for one profile or one start-up setting."""

    command: list[str] = []
    env: dict[str, str] = {}


_PARENTS: dict[ParentKind, ParentModel] = {
    "glm": ParentModel.model_construct(model="glm-5.3-flash", provider="aicli_glm_5_3_flash"),
    "deepseek": ParentModel.model_construct(model="deepseek-flash", provider="aicli_deepseek_flash"),
}


class Target(Strict):
    format: Literal[1] = 1
    #: Where an HTTP implementation listens. With a command, `{port}` is a free port that the runner picks.
    url: str | None = None
    command: list[str] = []
    env: dict[str, str] = {}
    #: Written before each start, by path under `{home}`.
    files: dict[str, str] = {}
    parents: dict[ParentKind, ParentModel] = {}
    profiles: list[str] = []
    variants: dict[str, Variant] = {}
    #: The folder of the target file, which `{here}` stands for.
    here: Path = Field(default=Path(), exclude=True)

    @field_validator("files")
    @classmethod
    def _under_home(cls, files: dict[str, str]) -> dict[str, str]:
        names = {name.removeprefix("{home}/"): text for name, text in files.items()}
        if outside := [name for name in names if Path(name).anchor or ".." in Path(name).parts]:
            raise ValueError(f"{outside[0]!r} is not under {{home}}")
        return names

    def parent(self, kind: ParentKind) -> ParentModel:
        return self.parents.get(kind, _PARENTS[kind])

    def variant(self, name: str) -> "Target":
        if (variant := self.variants.get(name)) is None:
            return self
        return self.model_copy(update={"command": variant.command or self.command, "env": self.env | variant.env})

    def prepare(self, scratch: Scratch, **more: str) -> Launch:
        """Write the target's files, and fill in its command and environment."""
        values = {"home": scratch.home.as_posix(), "permits": scratch.permits.as_posix(), "here": self.here.as_posix()}
        values |= more

        def fill(template: str) -> str:
            return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), template)

        for name, template in self.files.items():
            path = scratch.home / name
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(fill(template), encoding="utf-8")
            except OSError as error:
                raise NoVerdictError(f"cannot write the target's file {name!r}: {error.strerror}") from None
        env = dict(os.environ) | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(scratch.temp))
        env |= {
            "CODEX_HOME": values["home"],
            **{f"BRIDGESPEC_{name.upper()}": values[name] for name in ("home", *more)},
        }
        # A bridge installed beside the runner is found even if their environment is not activated.
        env["PATH"] = os.pathsep.join((env.get("PATH", os.defpath), str(Path(sys.executable).parent)))
        return Launch(
            [fill(word) for word in self.command], env | {name: fill(value) for name, value in self.env.items()}
        )

    def __str__(self) -> str:
        return " ".join(filter(None, (self.url, shlex.join(self.command))))


def load_target(path: Path) -> Target:
    """`path` may also be the name of a target file that bridgespec ships."""
    bundled = FIXTURES_DIR / "targets" / f"{path}.toml"
    path = bundled if not path.exists() and bundled.is_file() else path
    try:
        data = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    return validated(Target, {**data, "here": path.resolve().parent}, lambda place: str(path))


def reference_target() -> Target:
    """The bundled broker, started with each profile for that profile's cases."""

    def command(*options: str) -> list[str]:
        broker = [sys.executable, "-m", "bridgespec_broker", "--home", "{home}", "--permits", "{permits}"]
        return [*broker, *options, "--", "{engine}"]

    variants = {name: Variant(command=command("--profile", name)) for name in optional_profiles()}
    variants["frozen"] = Variant(command=command("--profile", "controls", "--frozen"))
    variants["legacy-approvals"] = Variant()
    return Target(command=command(), profiles=list(optional_profiles()), variants=variants)


def choose_target(
    file: Path | None, command: Sequence[str] | None, profiles: Sequence[str] = (), url: str | None = None
) -> Target:
    """A command or a URL replaces the one in the target file. With none of the three, the target is the reference."""
    if file is None and not command and url is None:
        target = reference_target()
        return target.model_copy(update={"profiles": list(profiles)}) if profiles else target
    target = load_target(file) if file else Target()
    if url is not None:
        # A URL with a port of its own is a server that is already up.
        target = target.model_copy(update={"url": url} | ({} if "{port}" in url else {"command": [], "variants": {}}))
    if target.url is not None:
        if wrong := _problem_with_url(target.url, bool(command or target.command)):
            raise InputError(f"{f'{file}: url' if url is None else '--url'}: {wrong}")
    elif not (command or target.command):
        raise InputError(f"{file}: command: missing; give it in the file, or after `--`")
    target = target.model_copy(
        update={"command": list(command or target.command), "profiles": [*target.profiles, *profiles]}
    )
    for profile in target.profiles:
        _check_placeholders(target.variant(profile), profile)
    return target


def _check_placeholders(target: Target, profile: str) -> None:
    templates = [*target.command, *target.env.values(), *target.files.values()]
    for placeholder in placeholders_of(profile) if target.command else ():
        if not any(placeholder in template for template in templates):
            raise InputError(
                f"the profile {profile} needs {placeholder} in the target's command, env or files: "
                "the runner writes that file, and the bridge must be told to read it"
            )


def _problem_with_url(url: str, has_command: bool) -> str | None:
    try:
        parts = urlsplit(url.replace("{port}", "1"))
        is_plain = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_plain = False
    # The URL is shown in reports, and so is not quoted here either.
    if not is_plain or re.search(r"[^!-~]|[@?#]", url):
        return "give one such as http://127.0.0.1:8750, in ASCII and without a user, a query or a fragment"
    if has_command != ("{port}" in url):
        return "{port} and a command go together: the runner starts several servers at once, each on a port of its own"
    return None
