"""A sequence as a scenario file."""

import itertools
import sys
from pathlib import Path

import yaml

from bridgespec.trace import Json


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


# Double quotes are the one style that keeps a text with line breaks on one line.
_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, None if text.isprintable() else '"'),
)


def scenario_text(scenario: Json) -> str:
    """Laid out like the bundled scenarios: one line for each key of a step."""
    lines = [f"{key}: {_inline(value)}" for key, value in scenario.items() if key != "steps"]
    return "\n".join([*lines, "steps:", *_step_lines(scenario["steps"], "  ")]) + "\n"


def _step_lines(steps: list[Json], indent: str) -> list[str]:
    lines = []
    for step in steps:
        for position, (key, value) in enumerate(step.items()):
            start = f"{indent}{'  ' if position else '- '}{key}:"
            lines += (
                [start, *_step_lines(value, indent + "    ")] if key == "together" else [f"{start} {_inline(value)}"]
            )
    return lines


def _inline(value: object) -> str:
    text = yaml.dump(
        [value], Dumper=_Dumper, default_flow_style=True, width=sys.maxsize, allow_unicode=True, sort_keys=False
    )
    return text.strip()[1:-1]


def save_new(folder: Path, stem: str, text: str) -> Path:
    """Under a name that no file has yet."""
    folder.mkdir(parents=True, exist_ok=True)
    names = (folder / f"{stem}{f'-{copy}' if copy > 1 else ''}.yaml" for copy in itertools.count(1))
    path = next(name for name in names if not name.exists())
    with path.open("x", encoding="utf-8", newline="\n") as file:
        file.write(text)
    return path
