"""From an `Outcome` to verdicts, an exit status and every report."""
