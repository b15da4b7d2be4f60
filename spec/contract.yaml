# The major number rises with every change that `bridgespec diff` calls breaking.
version: 1.0.0

# Limits that no schema can hold, because they are about state or time. README.md says what each means.
limits:
  active_children: 10
  engine_reply_seconds: 60
  stop_seconds: 30
  turn_minutes: 30
