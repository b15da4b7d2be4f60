"""The app-server's frames: lifted into events, and judged by the transport rules."""
