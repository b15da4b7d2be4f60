# The error codes of the controls profile, which stand in `data.code` of a JSON-RPC error. `tools` are desktop methods.

INVALID_INPUT:
  tools: &with_params
    - controls/settings/read
    - controls/settings/update
    - controls/approvals/list
    - controls/approvals/resolve
    - controls/compaction/start
    - controls/compaction/read
    - controls/usage/read
  trigger: The parameters break their schema, a setting has a value that the engine does not offer, or the answers do not fit the questions.
  effect: none
  correction: Ask again with parameters that follow the schema and values that are on offer.
  rule: CTRL-2

THREAD_NOT_FOUND:
  tools: *with_params
  trigger: The desktop has not started, resumed or forked this thread through this process, or the thread has since been closed.
  effect: none
  correction: Resume the thread, then ask again.
  rule: CTRL-3

FEATURE_UNAVAILABLE:
  tools: [controls/settings/update, controls/compaction/start]
  trigger: The engine could not say what is on offer, or answered the change with an error or not at all.
  effect: possible
  correction: Read the thread's settings or its turns to see what holds, then try again.
  rule: CTRL-10

INVALID_APPROVAL_CHOICE:
  tools: [controls/approvals/resolve]
  trigger: "`choiceId` is not among the approval's choices."
  effect: none
  correction: The approval is still open. Give the id of one of its choices.
  rule: CTRL-12

APPROVAL_NOT_FOUND:
  tools: [controls/approvals/resolve]
  trigger: The thread has no open approval with this id, because it was answered, withdrawn or lost in a restart.
  effect: none
  correction: List the thread's approvals again.
  rule: CTRL-13

TURN_MISMATCH:
  tools: [controls/compaction/start]
  trigger: The thread has a turn that is starting or running, or a compaction that is pending.
  effect: none
  correction: Wait until the turn has ended, then ask again.
  rule: CTRL-15

CONTROLS_FROZEN:
  tools:
    - controls/models/list
    - controls/settings/read
    - controls/settings/update
    - controls/approvals/list
    - controls/approvals/resolve
    - controls/compaction/start
    - controls/compaction/read
    - controls/usage/read
  trigger: The bridge was started with its controls frozen.
  effect: none
  correction: No call lifts this. The owner has to restart the bridge without that setting.
  rule: CTRL-19
