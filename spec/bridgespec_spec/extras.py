"""The distribution's optional parts, and how to install one."""

import json
import sys
from importlib.util import find_spec


def missing_extra(extra: str, *modules: str) -> str | None:
    """What to tell the user if one of the extra's modules is not installed."""
    if all(map(find_spec, modules)):
        return None
    return f'needs the `{extra}` extra. Install it with:\n  "{sys.executable}" -m pip install {_requirement(extra)}'


def _requirement(extra: str) -> str:
    """bridgespec is on no index, so the command names the clone, wheel or git URL that this copy came from."""
    from importlib.metadata import distributions

    records = (found.read_text("direct_url.json") for found in distributions(name="bridgespec"))
    origin = json.loads(next(records, None) or "{}")
    if "url" not in origin:
        return f'".[{extra}]"  (in a clone of bridgespec)'
    if vcs := origin.get("vcs_info"):
        origin["url"] = f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    if origin.get("dir_info", {}).get("editable"):
        return f'-e "{origin["url"]}[{extra}]"'
    return f'"bridgespec[{extra}] @ {origin["url"]}"'
