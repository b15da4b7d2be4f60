# The error codes of the core profile.
#   tools        the tools that may return the code
#   effect       `none`: no thread or turn was started, and nothing was sent, injected or interrupted (reading or resuming
#                a thread is no effect). `possible`: something may have happened, and `correction` says how to find out.
#   fields       the arguments that get this code when they break the schema, as TOOL.FIELD; TOOL.* is everything else
#   unreachable  why no test from outside can make every bridge return the code

OPENAI_CHILD_REQUEST_INVALID:
  tools: [openai_child, openai_child_control, openai_parent]
  fields: [openai_child.*]
  trigger: The arguments are no object, the call has a namespace or a missing, overlong or repeated id, or an `openai_child` call has a bad required field, an unknown key or a caller that is no managed parent.
  effect: none
  correction: Make a new call, from a managed parent, with arguments that follow the schema.
  rule: CALL-4

OPENAI_CHILD_PROTECTED_ARGUMENTS_INVALID:
  tools: [openai_child]
  trigger: A protected call has a key beyond the five, even a null one, or one of the five is missing or bad.
  effect: none
  correction: Call again with exactly the fields in `required_fields`.
  rule: PROT-1

OPENAI_CHILD_PROTECTED_IDENTITY_INVALID:
  tools: [openai_child]
  trigger: A protected call's model or effort is not its role's.
  effect: none
  correction: Call again with the model and effort of the role.
  rule: PROT-2

OPENAI_CHILD_PARENT_PROTOCOL_REQUIRES_NEW_THREAD:
  tools: [openai_child]
  trigger: A parent that was created without the control tool asks for a background child.
  effect: none
  correction: Ask the user to open a new conversation, which gets both tools. Protected calls still work here.
  rule: CALL-9

OPENAI_CHILD_ID_INVALID:
  tools: [openai_child, openai_child_control]
  fields: [openai_child.thread_id, openai_child.reply_to, openai_child_control.thread_id]
  trigger: "`thread_id` or `reply_to` is null, no string, blank or too long, or `status`, `wait` or `stop` has no `thread_id`."
  effect: none
  correction: Copy the id from a result or an event. Leave out an optional id that you do not need.
  rule: CALL-4

OPENAI_CHILD_WAIT_INVALID:
  tools: [openai_child, openai_child_control]
  fields: [openai_child.wait_ms, openai_child_control.timeout_ms]
  trigger: "`wait_ms` or `timeout_ms` is not an integer within its limits."
  effect: none
  correction: Give a whole number of milliseconds within the schema's limits, or leave the field out.
  rule: CALL-4

OPENAI_CHILD_VERSION_INVALID:
  tools: [openai_child_control]
  fields: [openai_child_control.after_version]
  trigger: "`after_version` is negative or no integer."
  effect: none
  correction: Give the `version` of the last snapshot that you read, or leave the field out.
  rule: CALL-4

OPENAI_CHILD_CONTROL_INVALID:
  tools: [openai_child_control]
  fields: [openai_child_control.*]
  trigger: The action is missing or unknown, a key is unknown, or the caller is no managed parent.
  effect: none
  correction: Call again, from a managed parent, with one of the four actions and only the fields of the schema.
  rule: CALL-4

OPENAI_CHILD_PARENT_STOPPED:
  tools: [openai_child]
  trigger: The user stopped the parent, before the call or while it was under way.
  effect: possible
  correction: Send nothing until the user starts the next turn. A turn that the call had begun was interrupted.
  rule: LIFE-7

OPENAI_CHILD_PARENT_SLOTS_FULL:
  tools: [openai_child]
  trigger: Every slot of the parent is held, and the call would create a child or begin a turn on one that has none.
  effect: none
  correction: Wait for an active child to end, or stop one, and call again.
  rule: STATE-6

OPENAI_CHILD_REPLY_TARGET_REQUIRED:
  tools: [openai_child]
  trigger: The call has `reply_to` and no `thread_id`.
  effect: none
  correction: Add the `thread_id` of the child that asked, or drop `reply_to` to create a new child.
  rule: REPLY-3

OPENAI_CHILD_REPLY_NOT_PENDING:
  tools: [openai_child]
  trigger: "`reply_to` is not the open question of the child that `thread_id` names."
  effect: none
  correction: Use the id in that child's `pending_reply_ids`. If there is none, drop `reply_to` and send a plain follow-up.
  rule: REPLY-2

OPENAI_CHILD_REPLY_TO_REQUIRED:
  tools: [openai_child]
  trigger: The child has an open question, and the call has no `reply_to`.
  effect: none
  correction: Answer with `reply_to` set to the id in `pending_reply_ids`, or stop the child.
  rule: REPLY-4

OPENAI_CHILD_NOT_OWNED_BY_PARENT:
  tools: [openai_child, openai_child_control]
  trigger: "`thread_id` names no child of the caller: it is unknown, another parent's, or a judge's."
  effect: none
  correction: Take the id from `list`, or call `openai_child` without `thread_id` to create a child.
  rule: IDENT-5

OPENAI_CHILD_CONTINUATION_IDENTITY_MISMATCH:
  tools: [openai_child]
  trigger: The model, effort or task name of a follow-up or answer, or the parent's directory, is not the one that the child was created with.
  effect: none
  correction: Repeat `model`, `reasoning_effort` and `task_name` from the child's snapshot, or create a new child.
  rule: IDENT-3

OPENAI_CHILD_START_IDENTITY_MISMATCH:
  tools: [openai_child]
  trigger: The engine started the thread with another model, provider or directory, or without a thread or session id.
  effect: possible
  correction: Tell the user. An empty thread may exist; it got no message and is no child.
  rule: IDENT-6

OPENAI_CHILD_EFFORT_READBACK_MISMATCH:
  tools: [openai_child, openai_child_control]
  trigger: The engine read back another effort, or none, when it started or resumed the thread.
  effect: possible
  correction: Choose an effort that the model offers, or tell the user. An empty thread may exist; no message was sent.
  rule: IDENT-6

OPENAI_CHILD_PERMISSION_READBACK_MISMATCH:
  tools: [openai_child, openai_child_control]
  trigger: The engine read back another sandbox or approval policy than the bridge asked for.
  effect: possible
  correction: Tell the user. An empty thread may exist; no message was sent.
  rule: IDENT-6

OPENAI_CHILD_DUPLICATE_SESSION:
  tools: [openai_child]
  trigger: The engine gave a new child the id of one that exists.
  effect: possible
  correction: Tell the user. No message was sent.
  rule: IDENT-1
  unreachable: The engine never gives out a thread id twice.

OPENAI_CHILD_RESUME_UNAVAILABLE:
  tools: [openai_child, openai_child_control]
  trigger: The engine did not return the thread when the bridge read or resumed a child.
  effect: none
  correction: Try again later, or create a new child.
  rule: IDENT-6

OPENAI_CHILD_RESUME_IDENTITY_MISMATCH:
  tools: [openai_child, openai_child_control]
  trigger: A child that is loaded again has another thread, session, model, provider, effort or directory than its record.
  effect: none
  correction: Create a new child.
  rule: IDENT-6

OPENAI_CHILD_PERMISSION_IDENTITY_CHANGED:
  tools: [openai_child, openai_child_control]
  trigger: A child that is loaded again has other permissions than it was created with, or a running turn has more than its parent has now.
  effect: none
  correction: Create a new child.
  rule: IDENT-6

OPENAI_CHILD_AUTHORIZATION_DENIED:
  tools: [openai_child]
  trigger: "The bridge's policy does not allow this child, or no longer does. The code may be followed by `: reason`."
  effect: possible
  correction: Ask the user to allow the model and effort, or choose an allowed pair. A turn that the call had begun was interrupted.
  rule: CALL-3

OPENAI_CHILD_AUTHORIZATION_UNAVAILABLE:
  tools: [openai_child]
  trigger: "The bridge cannot read its policy. The code may be followed by `: reason`."
  effect: possible
  correction: Ask the user to repair the policy. A turn that the call had begun was interrupted.
  rule: CALL-3

OPENAI_CHILD_TURN_ID_UNAVAILABLE:
  tools: [openai_child]
  trigger: The engine's reply to the send has no turn id.
  effect: possible
  correction: The message may have begun a turn. Read `list` and `status` before you send it again.
  rule: EVENT-10

OPENAI_CHILD_TURN_REQUIRES_RECONCILIATION:
  tools: [openai_child]
  trigger: The engine answered the send with a new turn while the bridge has seen no end of the old one.
  effect: possible
  correction: The message may have begun a turn. Read `status` before you send it again.
  rule: EVENT-10

OPENAI_CHILD_TIMEOUT:
  tools: [openai_child]
  trigger: The engine did not reply within the bridge's limit, or the call was cut off.
  effect: possible
  correction: The message may have arrived. Read `list` and `status` before you send it again.
  rule: EVENT-10

OPENAI_CHILD_UNAVAILABLE:
  tools: [openai_child]
  trigger: "Any other failure: the engine returned an error, another bridge holds the child, or a judgment did not complete or could not be verified."
  effect: possible
  correction: Read `list` and `status` before you send the message again. A failed judgment is no verdict.
  rule: CALL-3

OPENAI_CHILD_HOME_UNAVAILABLE:
  tools: [openai_child]
  trigger: The bridge cannot use its records of children.
  effect: none
  correction: Ask the user to repair the bridge's storage and restart it.
  rule: PRIV-11
  unreachable: Where and how a bridge keeps its records is its own business, so no test can make all of them unusable.

OPENAI_CHILD_RECOVERY_UNAVAILABLE:
  tools: [openai_child_control, openai_parent]
  trigger: The bridge cannot use its records of children.
  effect: none
  correction: Ask the user to repair the bridge's storage and restart it.
  rule: PRIV-11
  unreachable: Where and how a bridge keeps its records is its own business, so no test can make all of them unusable.

OPENAI_CHILD_OPERATION_CANCELLED:
  tools: [openai_child_control, openai_parent]
  trigger: "The call was cut off: a question by a stop or the end of its turn, or a control call by a silent engine."
  effect: possible
  correction: A child has no answer, and must not assume one. A parent reads `status`.
  rule: REPLY-6

OPENAI_CHILD_CONTROL_UNAVAILABLE:
  tools: [openai_child_control, openai_parent]
  trigger: "Any other failure: the engine refused an interrupt or a read, or another bridge holds the child."
  effect: possible
  correction: The child may still be running. Read `status`, and try again.
  rule: CALL-3

OPENAI_PARENT_MESSAGE_INVALID:
  tools: [openai_parent]
  fields: [openai_parent.*]
  trigger: The message is missing or bad, `request_reply` is no boolean, a key is unknown, or the caller is no background child.
  effect: none
  correction: Call again with a `message` and, for a question, `request_reply` set to true.
  rule: CALL-4

OPENAI_PARENT_NO_ACTIVE_TURN:
  tools: [openai_parent]
  trigger: The bridge knows no turn of this child.
  effect: none
  correction: Put what you have to say in your final message.
  rule: STATE-10
  unreachable: A child calls tools only inside a turn, and a bridge may learn of that turn from the call itself.

OPENAI_PARENT_STALE_TURN:
  tools: [openai_parent]
  trigger: The call comes from a turn that has ended, or that is not the child's current one.
  effect: none
  correction: Do not repeat the call; its turn is over.
  rule: STATE-10

OPENAI_PARENT_QUESTION_ALREADY_PENDING:
  tools: [openai_parent]
  trigger: The child asks while its earlier question is still open.
  effect: none
  correction: Wait for the first answer, and then ask again.
  rule: REPLY-5

OPENAI_PARENT_DELIVERY_UNCONFIRMED:
  tools: [openai_parent]
  trigger: The injection or the wake failed or is uncertain, or the parent is stopped.
  effect: possible
  correction: The parent may have the message, so do not send it again, and assume no answer. Put what matters in your final message.
  rule: EVENT-9

OPENAI_PARENT_WAKE_IDENTITY_UNCONFIRMED:
  tools: [openai_parent]
  trigger: The engine's reply to the wake has no turn id.
  effect: possible
  correction: The parent may have the message, so do not send it again, and assume no answer.
  rule: EVENT-9
  unreachable: A bridge may report this as `OPENAI_PARENT_DELIVERY_UNCONFIRMED`, as the original always does.
