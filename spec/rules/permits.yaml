# The rules of the permits profile. Ids are stable: a retired id is never used again.

Permits:
  - id: PERMIT-1
    level: MUST
    text: A call for a new child or a judgment that no permit covers gets `OPENAI_CHILD_AUTHORIZATION_DENIED`, and starts no thread.
    reason: The parent would use a model that the user did not allow.
    original: Asks a separate script instead of reading a permit file, and lets protected calls pass unchecked.
  - id: PERMIT-2
    level: MUST
    text: A follow-up or answer that no permit covers gets `OPENAI_CHILD_AUTHORIZATION_DENIED`, and delivers nothing.
    reason: Otherwise a child that was allowed once can be used for good.
  - id: PERMIT-3
    level: MUST
    text: A call that a permit covers is not refused for want of one, whatever was refused or revoked before, and control calls need none.
    reason: The message is lost, or the parent cannot see and stop its children.
  - id: PERMIT-4
    level: MUST
    text: When a running child or judge is no longer covered, its turn is interrupted within the notice period.
    reason: The user has withdrawn the work, and cannot see it to stop it.
  - id: PERMIT-5
    level: MUST
    text: A change of the permits stops no turn that is still covered.
    reason: Its work would be lost.
  - id: PERMIT-6
    level: MUST
    text: "A permit file that is missing, unreadable, malformed or of an unknown format grants nothing: calls get `OPENAI_CHILD_AUTHORIZATION_UNAVAILABLE`."
    reason: An older copy, or the part that can be read, may grant what the user meant to withdraw.
  - id: PERMIT-7
    level: MUST
    text: A model that joins the engine's catalog is covered only by a permit whose pattern matches its name.
    reason: A release would grant what the user never did.
  - id: PERMIT-8
    level: SHOULD
    text: A byte order mark at the start of the permit file is ignored.
    reason: Windows editors write one, and the user cannot see it.
