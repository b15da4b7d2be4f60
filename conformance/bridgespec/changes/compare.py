"""Decides which differences between two contracts break an implementer of the older one."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bridgespec.changes.constraints import differences, is_closed
from bridgespec.changes.contract import Contract


class Change(NamedTuple):
    breaking: bool
    text: str


def compare(old: Contract, new: Contract) -> list[Change]:
    return [change for part in (_rules, _codes, _schemas, _tables) for change in part(old, new)]


def summary(old: Contract, new: Contract, changes: Sequence[Change]) -> str:
    lines = [f"Contract {old.version} to {new.version}"]
    breaking = sum(change.breaking for change in changes)
    for heading, wanted in (("Breaks implementers:", True), ("Other changes:", False)):
        if listed := [f"  {change.text}" for change in changes if change.breaking == wanted]:
            lines += ["", heading, *listed]
    return "\n".join([*lines, "", f"{breaking} breaking, {len(changes) - breaking} other."])


def _rules(old: Contract, new: Contract) -> Iterator[Change]:
    profiles = {rule.profile for rule in old.rules.values()}
    for profile in sorted({rule.profile for rule in new.rules.values()} - profiles):
        yield Change(False, f"new optional profile {profile}")
    for name, rule in new.rules.items():
        # Nobody implements a new profile yet, so its rules bind nobody.
        binds = rule.level == "MUST" and rule.profile in profiles
        before = old.rules.get(name)
        if before is None:
            if rule.profile in profiles:
                yield Change(binds, f"new {rule.level} {name}: {rule.text}")
            continue
        if before.level != rule.level:
            yield Change(binds, f"{name} was a {before.level}, and is a {rule.level}")
        if before.profile != rule.profile:
            yield Change(binds and before.profile != "core", f"{name} moved from {before.profile} to {rule.profile}")
        if before.binding != rule.binding:
            widened = before.binding != "any"
            yield Change(binds and widened, f"{name}: the binding was {before.binding}, and is {rule.binding}")
        if before.text != rule.text:
            yield Change(False, f"{name} is reworded; check that it demands no more: {rule.text}")
    for name in sorted(old.rules.keys() - new.rules.keys()):
        yield Change(False, f"removed {old.rules[name].level} {name}")


def _codes(old: Contract, new: Contract) -> Iterator[Change]:
    for name, before in old.codes.items():
        code = new.codes.get(name)
        if code is None:
            yield Change(True, f"removed code {name}")
            continue
        for tool in sorted(before.tools ^ code.tools):
            lost = tool in before.tools
            yield Change(lost, f"{tool} may {'no longer' if lost else 'now'} return {name}")
        for field in sorted(before.fields ^ code.fields):
            # A field that gains a code of its own used to get the tool's general one, unless the field is new too.
            yield Change(
                _has_field(old, field), f"a bad {field} {'now' if field in code.fields else 'no longer'} gets {name}"
            )
        if before.effect != code.effect:
            yield Change(True, f"{name}: the effect was {before.effect}, and is {code.effect}")
        if before.trigger != code.trigger:
            yield Change(False, f"{name} is reworded; check that it means the same: {code.trigger}")
    for name in sorted(new.codes.keys() - old.codes.keys()):
        yield Change(any(_has_field(old, field) for field in new.codes[name].fields), f"new code {name}")


def _has_field(contract: Contract, name: str) -> bool:
    tool, _, field = name.rpartition(".")
    schemas = (constraints for schema, constraints in contract.schemas.items() if schema.endswith(f"/{tool}"))
    return any(field == "*" or place.path == (field,) for constraints in schemas for place, _ in constraints)


def _schemas(old: Contract, new: Contract) -> Iterator[Change]:
    tools = {tool for code in old.codes.values() for tool in code.tools}
    for name, before in old.schemas.items():
        if name not in new.schemas:
            # A file of shared definitions demands nothing by itself.
            yield Change(bool(before), f"removed schema {name}")
            continue
        # What a bridge reads is closed to unknown keys; what it writes may carry extra fields.
        is_input = name.partition("/")[2] in tools or is_closed(before)
        kind, harmless = ("argument", "loosened") if is_input else ("result", "added")
        for direction, text in differences(before, new.schemas[name]):
            yield Change(direction != harmless, f"{direction} {kind} in {name}: {text}")
    for name in sorted(new.schemas.keys() - old.schemas.keys()):
        yield Change(False, f"new schema {name}")


def _tables(old: Contract, new: Contract) -> Iterator[Change]:
    for name in sorted(old.limits.keys() | new.limits.keys()):
        if (before := old.limits.get(name, "none")) != (after := new.limits.get(name, "none")):
            yield Change(True, f"the limit {name} was {before}, and is {after}")
    for name in sorted(old.states.keys() | new.states.keys()):
        # The set is open, and a state that it does not name is ended.
        if (was := old.states.get(name)) != (now := new.states.get(name)):
            breaking = (was or "ended") != (now or "ended")
            yield Change(breaking, f"the state {name} was {was or 'not named'}, and is {now or 'not named'}")
    if old.reply_to != new.reply_to:
        yield Change(True, "the reply_to table has changed")
    for key in sorted(old.tables.keys() | new.tables.keys()):
        if old.tables.get(key) != new.tables.get(key):
            fate = "is new" if key not in old.tables else "is gone" if key not in new.tables else "has changed"
            yield Change(key in old.tables, f"{key[1]} of the profile {key[0]} {fate}")
    for operation in sorted(old.operations ^ new.operations):
        yield Change(
            bool(old.operations), f"{'new' if operation in new.operations else 'removed'} operation {operation}"
        )
