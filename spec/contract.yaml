# The major number rises with every change that `bridgespec diff` calls breaking.
version: 1.0.0

# Limits that no schema can hold, because they are about state or time.
limits:
  active_children: 10
  # The longest that a bridge waits for the engine's reply before it calls the outcome uncertain.
  engine_reply_seconds: 60
  # The longest that `stop` takes to return.
  stop_seconds: 30
  # A bridge may interrupt a turn that has run this long.
  turn_minutes: 30
