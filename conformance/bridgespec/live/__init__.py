"""Playing cases against a running target."""
