"""Reading the files that users write, with errors that name the file, the place and the cause."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from bridgespec.errors import InputError

MAX_FILE_BYTES = 16 * 2**20
Model = TypeVar("Model", bound=BaseModel)
Place = tuple[int | str, ...]


class Strict(BaseModel):
    """A misspelt key is an error, never a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: the file is larger than {MAX_FILE_BYTES // 2**20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None


def validated(model: type[Model], data: Any, locate: Callable[[Place], str]) -> Model:
    """`locate` gives the file, and the line if it can, for a place in the data."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
        cause = "unknown key" if first["type"] == "extra_forbidden" else first["msg"].removeprefix("Value error, ")
        if first["loc"] == ("format",) and first["type"] != "missing":
            cause = f"version {first['input']!r} is unknown to this release"
            cause += "; a version is a number, without quotes" if isinstance(first["input"], str) else ""
        raise InputError(f"{locate(first['loc'])}: {place}{': ' if place else ''}{cause}") from None
