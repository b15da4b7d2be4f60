"""Reads any version of the contract from a folder, as far as a comparison needs it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from bridgespec import yaml_files
from bridgespec.changes.constraints import Constraints, constraints_of
from bridgespec.errors import InputError
from bridgespec.files import read_text

#: Some fifty times the largest file of the contract.
MAX_BYTES = 2**20
_METHODS = ("get", "put", "post", "delete", "patch")
_T = TypeVar("_T")


class Rule(msgspec.Struct):
    id: str
    level: Literal["MUST", "SHOULD", "MAY"]
    text: str
    binding: str = "any"
    profile: str = ""


class Code(msgspec.Struct):
    tools: frozenset[str]
    effect: str
    trigger: str
    fields: frozenset[str] = frozenset()


class _Header(msgspec.Struct):
    version: str
    limits: dict[str, int] = {}


class _State(msgspec.Struct):
    kind: str


class _States(msgspec.Struct):
    states: dict[str, _State]


class _ReplyRow(msgspec.Struct):
    when: dict[str, bool | str]
    action: str
    code: str | None = None


class _Api(msgspec.Struct):
    paths: dict[str, dict[str, Any]]


@dataclass(frozen=True, slots=True)
class Contract:
    version: str
    limits: dict[str, int]
    rules: dict[str, Rule]
    codes: dict[str, Code]
    schemas: dict[str, Constraints]
    #: Each state's kind.
    states: dict[str, str]
    reply_to: list[_ReplyRow]
    #: Each profile's own tables and fixed values, by the profile and their name.
    tables: dict[tuple[str, str], Any]
    #: Such as "POST /parents"; empty if this version has no HTTP binding.
    operations: frozenset[str]


def read_contract(folder: Path) -> Contract:
    if (folder / "spec" / "contract.yaml").is_file():
        folder = folder / "spec"
    if not (folder / "contract.yaml").is_file():
        raise InputError(f"{folder}: not a spec folder; it has no contract.yaml")
    header = _read(folder / "contract.yaml", _Header)
    # The core's files are named, so that a folder without them is refused rather than found unchanged.
    rule_files = sorted({folder / "rules" / "core.yaml", *folder.glob("rules/*.yaml")})
    code_files = sorted({folder / "errors" / "core.yaml", *folder.glob("errors/*.yaml")})
    paths = _read(folder / "openapi.yaml", _Api).paths if (folder / "openapi.yaml").exists() else {}
    return Contract(
        header.version,
        header.limits,
        rules={
            rule.id: msgspec.structs.replace(rule, profile=path.stem)
            for path in rule_files
            for family in _read(path, dict[str, list[Rule]]).values()
            for rule in family
        },
        codes={name: code for path in code_files for name, code in _read(path, dict[str, Code]).items()},
        schemas=_schemas(folder),
        states={name: state.kind for name, state in _read(folder / "states.yaml", _States).states.items()},
        reply_to=_read(folder / "reply-to.yaml", list[_ReplyRow]),
        tables={
            (path.stem, name): table
            for path in folder.glob("profiles/*.yaml")
            for name, table in _read(path, dict[str, Any]).items()
        },
        operations=frozenset(f"{m.upper()} {path}" for path, item in paths.items() for m in _METHODS if m in item),
    )


def _schemas(folder: Path) -> dict[str, Constraints]:
    paths = {f"{path.parent.name}/{path.stem}": path for path in sorted(folder.glob("schemas/*/*.json"))}
    documents = {name: _read(path, dict[str, Any]) for name, path in paths.items()}
    schemas = {}
    for name, path in paths.items():
        with _blaming(path):
            schemas[name] = constraints_of(name, documents)
    return schemas


def _read(path: Path, shape: type[_T]) -> _T:
    with _blaming(path):
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"the file is larger than {MAX_BYTES // 2**20} MiB")
        if path.suffix != ".json":
            return msgspec.convert(next((document for _, document in yaml_files.documents(path)), None), shape)
        from jsonschema_rs import meta

        document = json.loads(read_text(path))
        meta.validate(document)
        return msgspec.convert(document, shape)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    from jsonschema_rs import ReferencingError, ValidationError

    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply") from None
    except ValidationError as error:
        place = "/".join(map(str, error.instance_path))
        raise InputError(f"{path}: not a JSON Schema at /{place}: {error.message}") from None
    except (ValueError, ReferencingError) as error:
        raise InputError(f"{path}: {error}") from None
