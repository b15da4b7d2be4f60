# The error codes of the tasks profile. A tool gives one in the core's refusal; a desktop method, in `data.code`.

BAD_REQUEST:
  tools: &all
    [conductor_capabilities, conductor_create, conductor_fork, conductor_list, conductor_read, conductor_send, conductor_queue,
     conductor_stop, conductor_wait, conductor_watch, conductor_access, conductor_operation,
     tasks/cards/list, tasks/acceptance/record]
  fields:
    [conductor_capabilities.*, conductor_create.*, conductor_fork.*, conductor_list.*, conductor_read.*, conductor_send.*,
     conductor_queue.*, conductor_stop.*, conductor_wait.*, conductor_watch.*, conductor_access.*, conductor_operation.*]
  trigger: The arguments break the schema.
  effect: none
  correction: Call again with arguments that follow the schema.
  rule: TASK-2

NO_CALLER:
  tools: *all
  trigger: The calling thread is no managed parent, or is a task itself.
  effect: none
  correction: Only the conversation that the user opened can manage tasks.
  rule: TASK-9

NO_DURABLE_STATE:
  tools: *all
  trigger: The bridge cannot read or write its records.
  effect: possible
  correction: Ask the user to repair the bridge's store, then repeat the call under the same `operationId`.
  rule: TASK-2
  unreachable: Where and how a bridge stores its records is its own business.

TASK_NOT_FOUND:
  tools: [conductor_fork, conductor_read, conductor_send, conductor_queue, conductor_stop, conductor_watch, conductor_access, tasks/acceptance/record]
  trigger: No task has this id; for the desktop, the thread has no card with it.
  effect: none
  correction: Take an id from `conductor_list`.
  rule: TASK-2

NOT_READY:
  tools: [conductor_fork, conductor_send, conductor_queue, conductor_stop, conductor_watch, conductor_access, tasks/acceptance/record]
  trigger: The task's preparation is under way, has failed or was cancelled.
  effect: none
  correction: Read the task. If its preparation has failed, create another.
  rule: TASK-2

NO_BINDING:
  tools: [conductor_fork, conductor_send, conductor_queue, conductor_stop]
  trigger: The task has no thread.
  effect: none
  correction: Create another task.
  rule: TASK-2
  unreachable: A task without a thread is not ready either, so a bridge may always give `NOT_READY`.

TARGET_UNAVAILABLE:
  tools: [conductor_create, conductor_fork, conductor_read, conductor_send, conductor_stop, conductor_access]
  trigger: The engine cannot read or load a thread, or the `sessionId` of an access change is no managed parent.
  effect: none
  correction: Check the id and try again. A task that had no turn before a restart is gone; create another.
  rule: TASK-2

MANAGED_TARGET_LIMIT:
  tools: [conductor_create, conductor_fork, conductor_access]
  trigger: The caller, or the new owner of a transfer, already owns as many tasks as one parent may.
  effect: none
  correction: Release a task with `conductor_access`.
  rule: TASK-2

FORK_UNAVAILABLE:
  tools: [conductor_fork]
  trigger: The source has no completed turn, or none by `atSeq`.
  effect: none
  correction: Wait for a turn to complete, or create a task.
  rule: TASK-6

NOT_CONTROLLER:
  tools: &owned [conductor_fork, conductor_send, conductor_queue, conductor_stop, conductor_access]
  trigger: The caller writes to a task that it does not own.
  effect: none
  correction: Ask the owner to transfer the task.
  rule: TASK-17

NOT_READER:
  tools: [conductor_read, conductor_queue, conductor_watch, conductor_access]
  trigger: The caller reads a task that it neither owns nor observes, or that was released.
  effect: none
  correction: Ask the owner to let you observe the task.
  rule: TASK-17

NOT_MANAGED:
  tools: *owned
  trigger: The caller writes to a task that was released.
  effect: none
  correction: The session is now the user's alone. Create another task.
  rule: TASK-17

STALE_OWNER_EPOCH:
  tools: *owned
  trigger: "`expectedOwnerEpoch` is not the task's."
  effect: none
  correction: The task has changed hands. Read it, and decide again.
  rule: TASK-17

STALE_BINDING:
  tools: *owned
  trigger: "`expectedBindingVersion` is not the task's."
  effect: none
  correction: Read the task, and decide again.
  rule: TASK-17

REPORT_TRIGGERED:
  tools: [conductor_create, conductor_fork, conductor_send, conductor_queue, conductor_stop, conductor_access, conductor_operation]
  trigger: The write comes from a turn that a watch's report opened, and the user has not spoken since.
  effect: none
  correction: Tell the user what the task reported, and let them decide.
  rule: TASK-17

OPERATION_CONFLICT:
  tools: [conductor_create, conductor_fork, conductor_send, conductor_queue, conductor_stop]
  trigger: The caller has used this `operationId` with another tool or other arguments, or the operation was withdrawn.
  effect: none
  correction: Use a new `operationId` for a new request.
  rule: TASK-3

OPERATION_UNKNOWN:
  tools: [conductor_operation]
  trigger: The caller has no operation with this id.
  effect: none
  correction: Nothing was done under this id, so the call can be made afresh.
  rule: TASK-3

DELIVERY_UNKNOWN:
  tools: [conductor_send]
  trigger: The engine may or may not have taken the message.
  effect: possible
  correction: Read the task's history before you send it under a new `operationId`.
  rule: TASK-4

DISPATCH_REFUSED:
  tools: [conductor_send]
  trigger: The engine refused the message, the queue is full, `interrupt_and_send` met a queue, or the task has permissions that the caller lacks.
  effect: possible
  correction: The message was not delivered, though `interrupt_and_send` may have ended the turn. Remove the cause and send it again.
  rule: TASK-11

STALE_TURN:
  tools: [conductor_send, conductor_stop]
  trigger: "`expectedTurn` or `expectedStartSeq` is not the open turn's, or `send` has one and no turn is open."
  effect: none
  correction: Read the task, and decide again.
  rule: TASK-13

STOP_NOT_CONFIRMED:
  tools: [conductor_send]
  trigger: For `interrupt_and_send`, the open turn did not end.
  effect: possible
  correction: The message was not sent, and the turn may still run. Stop it, or queue the message.
  rule: TASK-13
