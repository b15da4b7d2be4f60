# The tables of the tasks profile. tasks.md explains them.

# The tool conductor_NAME has the schemas conductor_NAME and NAME_result, in schemas/tasks/.
tools: [capabilities, create, fork, list, read, send, queue, stop, wait, watch, access, operation]

# Each desktop method's schemas.
methods:
  tasks/cards/list: {params: cards_params, result: cards}
  tasks/acceptance/record: {params: acceptance_params, result: acceptance}

# The calls that a report's turn may not make, and that only a task's owner may. A list names the actions meant.
writes:
  create: all
  fork: all
  send: all
  stop: all
  queue: [edit, withdraw]
  access: [observe, unobserve, transfer, release]
  operation: [cancel]

worktree_strategies: [current_head, default_branch, specific_rev, worktree_snapshot]

# The engine's requests to the user, as pendingIntervention shows them.
interventions:
  item/commandExecution/requestApproval: waiting_approval
  item/fileChange/requestApproval: waiting_approval
  item/permissions/requestApproval: waiting_approval
  item/tool/requestUserInput: waiting_input
  mcpServer/elicitation/request: waiting_input

# Limits that no schema can hold. Lengths are in UTF-16 units; those of a preview and a detail are in the schemas.
limits:
  tasks: 20
  queued_messages: 50
  page_length: 12000
  brief_quote: 80
