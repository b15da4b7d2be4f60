"""The simulated engine: a stateful model of `codex app-server`, without I/O."""
