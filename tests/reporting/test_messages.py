import copy

from hypothesis import given, settings
from hypothesis import strategies as st

from bridgespec.reporting.messages import ROLES, messages
from tests.reporting.outcomes import recorded

GLM = recorded("acceptance/glm-acceptance")


def story(records):
    return [message[:4] for message in messages(records) if not message.routine]


def test_a_question_goes_from_the_child_to_the_parent_and_back():
    told = story(GLM)
    steps = [
        ("bridge", "parent", "refused: OPENAI_CHILD_REPLY_NOT_PENDING", ""),
        ("child", "bridge", "openai_parent(request_reply: true)", "Staging first or production first?"),
        (
            "bridge",
            "parent",
            "event question(thread_id: child, reply_to: call_0016)",
            "Staging first or production first?",
        ),
        ("bridge", "child", "result(delivered: true)", "Staging first."),
    ]
    assert sorted(steps, key=told.index) == steps


def test_siblings_are_told_apart():
    asked = {
        who: text
        for who, _, label, text in story(recorded("clean/crossed-questions"))
        if "request_reply: true" in label
    }
    assert asked == {"child": "Fish or tofu? 🐟", "child 2": "室内还是露台？🏮"}


def test_a_child_keeps_its_name_across_a_restart():
    names = {name for message in story(recorded("clean/restart-continue")) for name in message[:2]}
    assert "child" in names
    assert "parent 2" not in names


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.randoms(use_true_random=True))
def test_any_json_in_any_field_is_still_told(random):
    records = copy.deepcopy(GLM)
    for record in records:
        holder, key = random.choice(list(slots(record.frame)))
        holder[key] = random.choice([None, True, 1.5, 10**30, "", "{", "\ud800\x1b", [], [None], {}, {"text": []}])
    told = list(messages(records))
    assert [message.record for message in told] == records
    assert all(name.split()[0] in ROLES for message in told for name in message[:2])
    assert all(message.label.isprintable() for message in told)
