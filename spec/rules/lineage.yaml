# The rules of the lineage profile. Ids are stable: a retired id is never used again.
# `binding: stdio` rules hold for a live bridge, and for a DeepSeek Harness log as far as a log can show them.
# `binding: log` marks a rule that has meaning only in such a log.

Ancestry:
  - id: LIN-1
    level: MUST
    binding: stdio
    text: "A child's header names the session that delegated to it in `parentSession`, has `origin: subagent`, and marks inherited history if and only if there is some. A session without a parent has depth 0 and no origin."
    reason: The header is the only record of whose child a session is, and of which turns are its own.
  - id: LIN-2
    level: MUST
    binding: stdio
    text: A child's `delegationDepth` is its parent's plus one.
    reason: The depth budget is counted from it.
  - id: LIN-3
    level: MUST
    binding: stdio
    text: A call of `subagent` or `subagent_fork` starts one child if that child is within the depth budget and its root has an activation to spare. Otherwise it is refused, starts nothing, and the caller goes on. A restart does not renew the budget.
    reason: Without a lasting budget, delegation can recurse without end.
  - id: LIN-4
    level: MUST
    binding: stdio
    text: A session and its header outlive a kill unchanged. Its activation does not, so a turn that died is not reported as running, and the session takes a follow-up.
    reason: Otherwise a restart loses the child, or leaves its parent waiting for work that nobody does.

Context:
  - id: LIN-5
    level: MUST
    binding: stdio
    text: A spawned child sees its prompt and nothing of its parent's conversation.
    reason: The parent chose to share only the prompt.
  - id: LIN-6
    level: MUST
    binding: stdio
    text: A fork inherits only completed turns, and nothing of the turn that is open when it is made.
    reason: The open turn holds an unanswered call, and requests that the child would take for its own.
  - id: LIN-7
    level: MUST
    binding: stdio
    text: A fork inherits its parent's completed turns from the first on, unchanged and in order.
    reason: The prompt of a fork leaves out what the parent believes the child already knows.

Activation:
  - id: LIN-8
    level: MUST
    binding: stdio
    text: A session has one activation at a time, so each of its turns ends before the next one starts.
    reason: Two activations write one history over each other.

Sealed permissions:
  - id: LIN-9
    level: MUST
    binding: stdio
    text: Before its first model request, a child is told that its permissions are sealed.
    reason: A child that does not know keeps asking for approvals that nobody can give.
  - id: LIN-10
    level: MUST
    binding: stdio
    text: A child starts with the approval policy `never`, and any approval that it asks for all the same is refused.
    reason: Nobody watches a child's approval requests, so one either hangs or widens authority unseen.
  - id: LIN-11
    level: MUST
    binding: stdio
    text: A spawned or forked child starts with a sandbox no wider than its parent's.
    reason: Delegating would be a way out of the sandbox.

Calls and outcomes:
  - id: LIN-14
    level: MUST
    binding: stdio
    text: A parent and its subagents are offered the tools, the bridge answers their calls and the header method itself, and a call that breaks its schema or names a stranger is refused without effect.
    reason: The engine checks no arguments, and a session has authority over its own children alone.
  - id: LIN-15
    level: MUST
    binding: stdio
    text: A subagent runs on its caller's model and effort, gets each message whole and once, and the true outcome of each turn reaches its caller once, in the result or as an event.
    reason: Otherwise work is lost or repeated, a failure passes for success, or a model runs without a permit.
  - id: LIN-16
    level: MUST
    binding: stdio
    text: Stopping a root stops all its descendants, and the end of a subagent's turn stops that subagent's own.
    reason: The user stopped the work, and may not see them.

Session log:
  - id: LIN-12
    level: MUST
    binding: log
    text: With packed rows expanded, `seq` counts a log's events from 0, without gap or repeat.
    reason: A gap is a lost event, and a fork's cut is given as a count of events.
  - id: LIN-13
    level: MUST
    binding: log
    text: A child logs a `subagent/descriptor` of its own before its first model request.
    reason: Without it the child cannot be listed or continued after a restart.
