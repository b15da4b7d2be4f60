import itertools

import pytest

from bridgespec_broker import states
from bridgespec_broker.port import Message
from bridgespec_spec.files import data

CONTRACT = data("states.yaml")
MOVES = {(old, new) for old, row in states.TRANSITIONS.items() for new in row.values() if new != old}


def named(word):
    if word == "new":  # a new child is idle while its first message is sent
        return ["idle"]
    return [name for name, state in CONTRACT["states"].items() if word in (name, state["kind"])]


def pairs(transition):
    return set(itertools.product(named(transition["from"]), named(transition["to"])))


def test_the_table_has_the_states_of_the_contract():
    assert states.TRANSITIONS.keys() == CONTRACT["states"].keys()


def test_every_move_is_a_path_in_the_contract():
    allowed = set().union(*map(pairs, CONTRACT["transitions"]))
    # One trigger may stand for two of the contract's steps, such as a read-back that finds a turn already over.
    two_steps = {(old, new) for old, via in allowed for start, new in allowed if start == via != "not_loaded"}
    assert not MOVES - allowed - two_steps


@pytest.mark.parametrize("transition", [t for t in CONTRACT["transitions"] if t["cause"] != "restart"], ids=str)
def test_every_transition_of_the_contract_can_be_made(transition):
    assert pairs(transition) & MOVES


@pytest.mark.parametrize("state", named("active"))
@pytest.mark.parametrize("status", ["completed", "failed", "interrupted", "", "banana", "running"])
def test_any_status_ends_an_active_turn_and_only_one_is_success(state, status):
    ended = states.end(state, status, Message("m", "text"))
    assert ended not in named("active")
    assert (ended == "completed") == (status == "completed")
    assert states.advance(ended, "turn_accepted") == "running"
