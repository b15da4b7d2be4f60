"""The reference broker. docs/broker.md gives the order in which to read it."""
