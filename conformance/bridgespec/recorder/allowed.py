"""The allow-lists: all that a scrubbed recording holds in the clear. The contract's words come from its schemas."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from bridgespec_spec import advertised_schema, schema, schema_names, tool_schemas
from bridgespec_spec.files import data
from bridgespec_spec.schemas import flatten


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _members(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from value.items()
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _members(inner)


def _strings(values: Any) -> list[str]:
    return [value for value in (values if isinstance(values, list) else [values]) if isinstance(value, str)]


_MEMBERS = [member for name in schema_names() for member in _members(schema(name))]
_FIELDS = frozenset(name for key, value in _MEMBERS if key == "properties" for name in value)

TOOLS = frozenset(tool_schemas())
#: The contract's fixed values and field names, and the patterns of its schemas.
WORDS = _FIELDS | {word for key, value in _MEMBERS if key in ("enum", "const", "pattern") for word in _strings(value)}
#: Names that the contract looks for inside a bridge's own prose.
MARKS = (data("profiles/lineage.yaml")["notice"],)
SUMMARY_PREFIX: str = data("profiles/summaries.yaml")["id_prefix"]

#: Fields whose string is an id, a model or a state, and stays if it has the shape of one.
NAMES = frozenset(field for field in _FIELDS if re.search(r"(_id|Id)s?$", field)) | _words("""
    id threadId threadIds turnId rootTurnId expectedTurnId sessionId forkedFromId parentThreadId itemId callId requestId
    reply_to jsonrpc method type role kind phase status state activeFlags itemsView historyMode threadSource turnTrigger
    model toModel fromModel modelProvider modelProviders model_provider effort reasoningEffort reasoning_effort
    model_reasoning_effort model_reasoning_summary defaultReasoningEffort serviceTier agent_type action cliVersion
    sandbox sandbox_mode approvalPolicy approval_policy approvalsReviewer permissions extends mode decision
    conversationId lastTurnId beforeTurnId availableDecisions request_method cursor nextCursor backwardsCursor
    platformFamily platformOs limitId parentSession supportedReasoningEfforts allowedApprovalPolicies
    allowedApprovalsReviewers
""")
NAME = re.compile(r"(?!.*:/)[\w:][\w.:/|=#+-]{0,255}", re.ASCII)
#: A version 7 UUID, as threads and turns have. It stays wherever it stands, so that a leaked child id is still seen.
THREAD_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")
TIME = re.compile(r"\d{4}-\d\d-\d\d[\dTtZz :.,+-]{0,30}", re.ASCII)
ERROR_CODE = re.compile(r"[A-Z][A-Z_]{2,80}")
#: The engine's refusals that a bridge tells apart by their text.
ENGINE_REFUSAL = re.compile(
    r"failed to submit turn input: (EmptyInput|ActiveTurnNotSteerable \{ turn_kind: \w+ \})"
    r"|no active turn to (interrupt|steer)|(Not|Already) initialized"
    r"|(thread not (found|loaded):|no rollout found for thread id) ID|thread ID already has an active writer"
    r"|expected active turn id `?ID`? but found `?ID`?".replace("ID", THREAD_ID.pattern)
)

PATHS = _words("cwd path transcript_path codexHome writableRoots runtimeWorkspaceRoots") | {
    field for field in _FIELDS if re.search("Paths?$", field)
}
#: What people and models say to each other. --keep-texts keeps it in these items and in the contract's tool calls.
MESSAGES = _words("message text output task_name prompt instruction title")
MESSAGE_ITEMS = _words("text agentMessage functionCallOutput")
#: Never fixed words, even where one of them is all they hold.
FREE_TEXT = MESSAGES | _words("reply final_text preview delta content summary label answers")

#: Objects of the protocol. Inside any other object no string stays, whatever its field is called.
OBJECTS = _FIELDS | _words("""
    params result error data thread threads turn turns item items status input content toolOutput contentItems
    dynamicTools arguments inputSchema properties anyOf oneOf sandbox sandboxPolicy approvalPolicy granular
    activePermissionProfile threadSettings collaborationMode settings config capabilities additionalContext
    aicli_background_delivery tokenUsage total last rateLimits primary secondary requirements allowedApprovalPolicies
""")

#: Fields whose name stays. Other names are data: a header, a variable, a project's folder.
KEYS = NAMES | PATHS | FREE_TEXT | OBJECTS | _words("""
    code name tool namespace allowed success description deferLoading value version reason command details
    required enum const default pattern additionalProperties minLength maxLength minimum maximum minItems maxItems
    clientInfo experimentalApi optOutNotificationMethods userAgent serverName installationId environmentId environments
    ephemeral includeTurns excludeTurns includeHidden limit archived developerInstructions baseInstructions
    developer_instructions allowProviderModelFallback model_context_window model_auto_compact_token_limit
    networkAccess excludeTmpdirEnvVar excludeSlashTmp multiAgentMode disabledPluginIds instructionSources
    createdAt updatedAt recencyAt startedAt completedAt startedAtMs completedAtMs emittedAtMs durationMs
    extra source originator section sectionEnteredAt projectId attachedToThreadId canAcceptDirectInput gitInfo
    agentNickname agentRole daybreakEnabled daybreakProgramPropagationEnrolled initialTurnsPage itemsBackwardsCursor
    turnsBackwardsCursor readState readStates firstUnread revision clientId text_elements moderation memoryCitation
    delivery questions contentIndex summaryIndex contentTokenCount willRetry codexErrorInfo additionalDetails
    totalTokens inputTokens cachedInputTokens cacheWriteInputTokens outputTokens reasoningOutputTokens
    modelContextWindow usedPercent windowDurationMins resetsAt limitName normalModelSlug credits individualLimit
    spendControlReached planType rateLimitReachedType displayName hidden isDefault aggregatedOutput exitCode fork_turns
""")  # fmt: skip
#: Those of them that mean the same in any object of the protocol. The others depend on what stands beside them.
PLAIN = KEYS - _words("result arguments inputSchema data content delta answers")


def _limits(schemas: Iterable[dict[str, Any]]) -> dict[str, int]:
    fields = (field for found in schemas for field in found.get("properties", {}).items())
    return dict(sorted((name, field["maxLength"]) for name, field in fields if "maxLength" in field))


#: The longest value that a tool, or failing that a desktop method, takes in each field. Where they differ, the largest.
LIMITS = _limits(flatten(schema(name), name) for name in schema_names() if name.endswith("_params"))
LIMITS |= _limits(map(advertised_schema, TOOLS))
