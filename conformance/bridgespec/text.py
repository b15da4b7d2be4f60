"""Text from users and targets: measured, split, and made safe and short enough to show."""

import json
import os
import re
import shlex

# Control characters but tab and newline, line and direction overrides, surrogates, and what XML forbids.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Spell out every character that a terminal or an XML reader would act on."""
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}... ({len(text):,} characters)"


def utf16_units(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def split_command(line: str) -> list[str]:
    """Raises ValueError. On Windows a backslash belongs to a path, and doubling keeps it."""
    return shlex.split(line.replace("\\", "\\\\") if os.name == "nt" else line)


def brief(value: object, limit: int = 200) -> str:
    """One line of JSON, cut to `limit`."""
    return printable(clip(json.dumps(value, ensure_ascii=False, default=str), limit))
