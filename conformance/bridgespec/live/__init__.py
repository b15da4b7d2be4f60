"""Playing cases against a running target."""

# Here, so that `--help` can show them without importing the runner.
DEFAULT_TIMEOUT = 5.0
DEFAULT_JOBS = 8
