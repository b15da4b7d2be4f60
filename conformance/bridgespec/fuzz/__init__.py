"""Generated sequences: a state machine picks moves, a model writes them as scenario steps, and a failure is shrunk."""
