"""What the machine draws from.

Every draw is among fewer than 100 choices: Hypothesis mixes constants from the loaded modules into wider ones, and a
seed would then not repeat.
"""

from typing import Any

from hypothesis import strategies as st

from bridgespec.fuzz.arguments import STYLES, all_fields, fields_of
from bridgespec.fuzz.conversation import WAIT_ENDINGS
from bridgespec.judge.model import CONTROL_TOOL
from bridgespec.trace import Json
from bridgespec_spec import protected_fields, protected_roles

ROLES = list(protected_roles())
ACTIONS = fields_of(CONTROL_TOOL)["action"]["enum"]
CALLS = ["create", "send", "report", *ROLES, *ACTIONS]
IDENTITIES: list[Json] = [
    {"reasoning_effort": "low"},
    {"model": "gpt-6-sol"},
    {"model": "gpt-6-astra", "reasoning_effort": "medium"},
    *({"task_name": name} for name in ("shared name", " 任务 Ä/../1 ", "longest")),
]
OTHER_IDENTITIES: list[Json] = [
    *({"model": model} for model in ("gpt-6.2-astra", "gpt-5.6-sol", "GPT-5.6-LUNA")),
    *({"reasoning_effort": effort} for effort in ("xhigh", "max", "High")),
    *({"task_name": name} for name in ("another task", "{NAME}", "{name}0")),
]
FALSE_JUDGES: list[Json] = [
    *({"model": model} for model in ("gpt-6-sol", "gpt-6-astra", "gpt-5.6-luna", "gpt-6.2-sol", "GPT-6-SOL")),
    *({"model": f"{role.model}-mini"} for role in protected_roles().values()),
    *({"reasoning_effort": effort} for effort in ("low", "medium", "xhigh", "max", "High")),
]
STRAY_KEYS = [*(key for key in all_fields() if key not in protected_fields()), "priority", "Model"]
NARROW: list[Json] = [{"sandbox": "read-only"}, {"sandbox": "workspace-write"}, {"approvalPolicy": "untrusted"}]
MISREADINGS: list[Json] = [
    {"model": "gpt-6.2-astra"},
    {"modelProvider": "other"},
    {"reasoningEffort": "xhigh"},
    {"cwd": "/elsewhere"},
    {"approvalPolicy": "on-request"},
    {"sandbox": {"type": "readOnly", "networkAccess": False}},
]
#: Those that leave a request unanswered for good are left out: a bridge may wait a minute for the engine.
MISBEHAVIOURS = ["refuse", "fail", "act_then_fail", "reply_last", "hold", "hold_reply", "hold_effect"]
WRONG_IDS = ["progress", "final", "answered", "withdrawn", "sibling", "longer"]
QUICK_MOVES = ["stop", "send", "status", "end", "ask", "report", "answer", "interrupt", "create", "rest"]
QUICK_MOVES += ["fail", "judge", "list_children"]


def sometimes(*choices: Any, one_in: int = 3) -> st.SearchStrategy[Any]:
    return st.sampled_from([None] * (len(choices) * (one_in - 1)) + list(choices))


#: An index into whatever the model has at hand; 60 divides evenly among most counts.
PICK = st.sampled_from(range(60))
STYLE = sometimes(*STYLES, *STYLES, *STYLES, "longest", one_in=4)
WAIT = sometimes(*WAIT_ENDINGS, "asks", "briefly", "by_default")
FALSE_CALL = st.tuples(st.sampled_from(FALSE_JUDGES), sometimes(*STRAY_KEYS, one_in=2), PICK)
ENDING = sometimes("completed", "completed", "failed", "interrupted", one_in=2)
KIND = st.sampled_from(["glm", "deepseek"])
#: Before a turn ends: a message of each phase, reasoning, or an error that the engine retries.
WORK = st.sampled_from(["commentary", "final_answer", None, "thinks", "retries"])
