# The error codes of the lineage profile. A tool gives one in the core's refusal; the desktop method, in `data.code`.

SUBAGENT_REQUEST_INVALID:
  tools: [subagent, subagent_fork, send_message]
  fields: [subagent.*, subagent_fork.*, send_message.*]
  trigger: The arguments break the schema.
  effect: none
  correction: Call again with arguments that follow the schema.
  rule: LIN-14

UNAUTHORIZED:
  tools: [subagent, subagent_fork, send_message]
  trigger: The caller is neither a managed parent nor a subagent, or sends a message to a session that is not a root's own child.
  effect: none
  correction: Only the conversation that the user opened can send messages, and only to subagents that it started itself.
  rule: LIN-14

NOT_RESUMABLE:
  tools: [send_message, lineage/header/read]
  trigger: No such session is known. A bridge may also give this for a stranger's session.
  effect: none
  correction: Use a subagent_id that one of your own calls returned.
  rule: LIN-14

SUBAGENT_DEPTH_EXCEEDED:
  tools: [subagent, subagent_fork]
  trigger: The child would be deeper than the budget.
  effect: none
  correction: Do this part of the work yourself.
  rule: LIN-3

ACTIVATION_LIMIT_REACHED:
  tools: [subagent, subagent_fork, send_message]
  trigger: The root has as many running descendants as it may.
  effect: none
  correction: Wait until one of them has settled.
  rule: LIN-3
