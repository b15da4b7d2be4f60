"""Reads the contract for the broker and the runner. Each file is read once, when it is first needed."""

from bridgespec_spec.calls import Fault, call_faults, tool_schemas
from bridgespec_spec.catalogue import (
    ErrorCode,
    ReplyRow,
    Rule,
    active_states,
    error_codes,
    limit,
    max_active_children,
    profiles,
    reply_outcome,
    rules,
    version,
)
from bridgespec_spec.files import FIXTURES_DIR, SPEC_DIR
from bridgespec_spec.schemas import (
    Role,
    advertised_schema,
    default,
    protected_fields,
    protected_roles,
    schema,
    schema_names,
)
from bridgespec_spec.validation import Problem, problems

__all__ = [
    "FIXTURES_DIR",
    "SPEC_DIR",
    "ErrorCode",
    "Fault",
    "Problem",
    "ReplyRow",
    "Role",
    "Rule",
    "active_states",
    "advertised_schema",
    "call_faults",
    "default",
    "error_codes",
    "limit",
    "max_active_children",
    "problems",
    "profiles",
    "protected_fields",
    "protected_roles",
    "reply_outcome",
    "rules",
    "schema",
    "schema_names",
    "tool_schemas",
    "version",
]
