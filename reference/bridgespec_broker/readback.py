"""What a child may be, and whether the thread that the host reads back is that."""

import os

from msgspec.structs import replace

from bridgespec_broker.errors import Refusal
from bridgespec_broker.port import Permissions, ThreadSpec, ThreadView

_NARROW_TO_WIDE = ("read-only", "workspace-write", "danger-full-access")


def inherited(parent: Permissions) -> Permissions:
    """Nobody can approve for a hidden thread, so it never asks to leave the sandbox; but `untrusted` is a limit."""
    return parent if parent.approval in ("untrusted", "never") else replace(parent, approval="never")


def is_within(held: Permissions, limit: Permissions) -> bool:
    if limit.approval == "untrusted" != held.approval or limit.profile not in (None, held.profile):
        return False
    if limit.sandbox == "danger-full-access":
        return True
    return (
        _NARROW_TO_WIDE.index(held.sandbox) <= _NARROW_TO_WIDE.index(limit.sandbox)
        and held.network <= limit.network
        and held.writable_slash_tmp <= limit.writable_slash_tmp
        and held.writable_tmpdir <= limit.writable_tmpdir
        and set(held.writable_roots) <= set(limit.writable_roots)
    )


def same_directory(one: str, other: str) -> bool:
    return one == other or os.path.normcase(os.path.normpath(one)) == os.path.normcase(os.path.normpath(other))


def verify_started(view: ThreadView, spec: ThreadSpec) -> tuple[str, str]:
    """Return the new thread's id and session id."""
    if not (view.id and view.session_id and _is_as_specified(view, spec)):
        raise Refusal("OPENAI_CHILD_START_IDENTITY_MISMATCH")
    if not _has_effort(view, spec):
        raise Refusal("OPENAI_CHILD_EFFORT_READBACK_MISMATCH")
    verify_permissions(view, spec)
    return view.id, view.session_id


def verify_stored(view: ThreadView, spec: ThreadSpec, thread_id: str, session_id: str) -> None:
    if view.id is None:
        raise Refusal("OPENAI_CHILD_RESUME_UNAVAILABLE")
    if (view.id, view.session_id) != (thread_id, session_id) or not (
        _is_as_specified(view, spec) and _has_effort(view, spec)
    ):
        raise Refusal("OPENAI_CHILD_RESUME_IDENTITY_MISMATCH")


def verify_permissions(view: ThreadView, spec: ThreadSpec) -> None:
    held, asked = view.permissions, spec.permissions
    if held is None or (held.sandbox, held.approval) != (asked.sandbox, asked.approval) or not is_within(held, asked):
        raise Refusal("OPENAI_CHILD_PERMISSION_READBACK_MISMATCH")


def _is_as_specified(view: ThreadView, spec: ThreadSpec) -> bool:
    return (view.provider, view.model) == (spec.provider, spec.model) and same_directory(view.cwd or "", spec.cwd)


def _has_effort(view: ThreadView, spec: ThreadSpec) -> bool:
    return spec.effort in (None, view.effort)
