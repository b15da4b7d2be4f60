# The rules of the controls profile. Ids are stable: a retired id is never used again.

Controls:
  - id: CTRL-1
    level: MUST
    binding: stdio
    text: The bridge answers each control itself, with a result that follows its schema or an error with one of the method's codes.
    reason: The engine does not know these methods, and the desktop waits for an answer that it can read.
  - id: CTRL-2
    level: MUST
    binding: stdio
    text: A control whose parameters break their schema is refused, and changes nothing.
    reason: An unknown key that is dropped claims a change that never happened, and one that is passed on escapes every check.
  - id: CTRL-3
    level: MUST
    binding: stdio
    text: A control reads or drives only a thread that the desktop has opened. A hidden thread gets `THREAD_NOT_FOUND`, as an unknown one does.
    reason: Otherwise the desktop can find a child, change its model or widen its permissions.

Catalog:
  - id: CTRL-4
    level: MUST
    binding: stdio
    text: The models are those that the engine lists now, on all pages, in its order and each once, with their efforts and without the hidden ones.
    reason: A list of the bridge's own offers models that are gone, and withholds new ones.
  - id: CTRL-5
    level: MUST
    binding: stdio
    text: A catalog that cannot be read to its end comes with a degradation, and reading it ends even if its pages do not.
    reason: Otherwise a part passes for the whole, or the control hangs.
  - id: CTRL-6
    level: MUST
    binding: stdio
    text: A model, effort or service tier is saved only if the catalog, read for this update, offers it.
    reason: The engine takes any string and reads it back, so the mistake shows only when the next turn fails.
  - id: CTRL-7
    level: MUST
    binding: stdio
    text: A permission profile, approval policy or reviewer is saved only if the engine, asked for this update, allows it.
    reason: These settings decide what the thread may do without asking.

Settings:
  - id: CTRL-8
    level: MUST
    binding: stdio
    text: An update sends exactly the settings that it names, in at most one `thread/settings/update`, and leaves the running turn alone.
    reason: Anything more changes what the user did not choose, or cuts off work.
  - id: CTRL-9
    level: MUST
    binding: stdio
    text: "`current` is what the running turn started with, but for a rerouted model, and null while no turn runs."
    reason: The engine reports the next turn's settings at once, while the running turn stays on the old ones.
  - id: CTRL-10
    level: MUST
    binding: stdio
    text: "`next` is what the engine reports. An update that it refuses is an error, and `notApplied` names exactly the settings that it reads back otherwise, once it has had time to announce the change."
    reason: An acknowledgement does not say what was saved.

Approvals:
  - id: CTRL-11
    level: MUST
    binding: stdio
    text: The list holds the thread's open approvals, oldest first, each with its reason, its command and one choice for each decision offered. One that offers none has a `limitation` and no choices.
    reason: An approval that is missing stalls the turn, and a made-up choice grants what was not on offer.
  - id: CTRL-12
    level: MUST
    binding: stdio
    text: The engine gets the offered decision that the desktop chose, unchanged. Any other choice is refused, and nothing is sent.
    reason: The engine carries out decisions that it did not offer.
  - id: CTRL-13
    level: MUST
    binding: stdio
    text: An approval is answered once. After any answer, its withdrawal or a restart, its id gets `APPROVAL_NOT_FOUND` and names no other approval.
    reason: The engine numbers its requests from 0 in each process, so a late click could approve another command.
  - id: CTRL-14
    level: MUST
    binding: stdio
    text: Answers are submitted unchanged, and only if every question has one that it allows and no other id is among them. Skipping sends none.
    reason: The model takes whatever comes back for the user's word.

Compaction:
  - id: CTRL-15
    level: MUST
    binding: stdio
    text: A compaction is sent only to an idle thread that has no attempt pending, and once for each `idempotencyKey`.
    reason: The engine interrupts a running turn to compact, and each compaction loses detail.
  - id: CTRL-16
    level: MUST
    binding: stdio
    text: An attempt is `pending` from the engine's acknowledgement until its own item completes (`succeeded`) or its turn ends without that (`failed`).
    reason: The engine acknowledges before it has done anything.

Usage:
  - id: CTRL-17
    level: MUST
    binding: stdio
    text: "`context` holds the thread's latest `last.totalTokens` and context window, and leaves out whatever the engine has not reported."
    reason: A zero, a running total or another thread's figure misleads the user about when to compact.
  - id: CTRL-18
    level: MUST
    binding: stdio
    text: "`windows` holds the rate-limit windows that the engine gives for this request, and `quota` follows from them alone. Without any it is `unknown`."
    reason: The read fails when the engine does not know, which is neither an empty quota nor a full one.

Frozen:
  - id: CTRL-19
    level: MUST
    binding: stdio
    text: A bridge that was started frozen answers every control with `CONTROLS_FROZEN` until it exits.
    reason: Only the owner, by a restart, decides that the controls are fit for use again.
  - id: CTRL-20
    level: MUST
    binding: stdio
    text: A frozen control sends nothing to the engine.
    reason: A refusal that acts or probes all the same is no freeze.
