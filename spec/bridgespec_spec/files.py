"""Where the contract's files are, in a checkout and in a wheel."""

from functools import cache
from pathlib import Path
from typing import Any

_BESIDE = Path(__file__).resolve().parent.parent
SPEC_DIR = _BESIDE if (_BESIDE / "contract.yaml").is_file() else _BESIDE / "bridgespec_data" / "spec"
FIXTURES_DIR = SPEC_DIR.parent / "fixtures"


@cache
def data(name: str) -> Any:
    """One YAML file of the contract, by its path under spec/."""
    import yaml

    # The C loader is ten times faster, but PyYAML can be built without it.
    return yaml.load((SPEC_DIR / name).read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
