"""The stdio binding: a JSON-RPC proxy between the Codex desktop and `codex app-server`."""
