import sys
from pathlib import Path

# Also run by path, from a target's scratch folder.
sys.path[0] = str(Path(__file__).resolve().parents[2])

from tests.bridges import broken_bridges, fair_bridges, find  # noqa: E402

if len(sys.argv) < 2:
    for bridge in broken_bridges():
        print(f"{bridge.name}  breaks {bridge.rule}")
    for bridge in fair_bridges():
        print(f"{bridge.name}  conforms")
elif bridge := find(sys.argv[1]):
    sys.exit(bridge().main(sys.argv[2:]))
else:
    sys.exit(f"there is no bridge {sys.argv[1]!r}; run `python -m tests.bridges` for the list")
