# The rules of the core profile. Ids are stable: a retired id is never used again.
# `binding: stdio` marks a rule that has no meaning over HTTP. `original` says where the original bridge differs.

Calls:
  - id: CALL-1
    level: MUST
    binding: stdio
    text: A managed parent's `thread/start` gains the tools `openai_child` and `openai_child_control`, with every field of their schemas, and keeps the tools it had.
    reason: A thread's tools are fixed when it is created, so a parent without them can never delegate.
  - id: CALL-2
    level: MUST
    text: Each call of the three tools gets exactly one answer, as a tool result whose one text item is a JSON object.
    reason: An unanswered call hangs the model, and the engine hides the text of a JSON-RPC error from it.
  - id: CALL-3
    level: MUST
    text: A valid call is carried out, and is not refused without a cause from the error catalogue.
    reason: A refused valid call loses the message.
  - id: CALL-4
    level: MUST
    text: A call whose arguments break the schema is refused with the code for the field at fault.
    reason: The engine does not check arguments, and the code tells the model what to correct.
  - id: CALL-5
    level: MUST
    text: "Every result follows its schema, and a refusal has `success: false` and a catalogued code."
    reason: Callers act on these fields.
  - id: CALL-6
    level: MUST
    text: A refused call has no effect beyond what the catalogue gives its code, and no thread is started without a call that asks for one.
    reason: The model will correct and repeat the call; a hidden effect leaves work running that nobody knows of.
  - id: CALL-7
    level: MUST
    text: A call id that a thread has already used does not act a second time.
    reason: A repeated call would start or message a child twice.
  - id: CALL-8
    level: MUST
    text: Only a managed parent is offered or may use the parent's tools, and only a background child may use `openai_parent`.
    reason: Any other caller would gain authority that nobody gave it.
  - id: CALL-9
    level: MUST
    binding: stdio
    text: A parent created without the control tool gets `OPENAI_CHILD_PARENT_PROTOCOL_REQUIRES_NEW_THREAD` for background arguments, and may still make and correct protected calls.
    reason: It could start a child that it can never wait for or stop.
  - id: CALL-10
    level: SHOULD
    text: Lengths count code points, and a number such as `1000.0` is an integer.
    reason: That is what the schemas mean in JSON Schema.
    original: Counts UTF-16 units, and refuses `1000.0`.
  - id: CALL-11
    level: SHOULD
    text: Every call that the schemas refuse is refused before a thread starts, also for junk in a field that the action does not use.
    reason: The schemas are the one authority on what a call may hold.
    original: Ignores junk in unused control fields, and refuses a NUL in `task_name` after starting a thread.
  - id: CALL-12
    level: MAY
    text: Null for `wait_ms`, `timeout_ms`, `after_version` or `request_reply` is read as omitted.
    reason: Models fill optional fields that they do not want.
  - id: CALL-13
    level: MAY
    binding: stdio
    text: An old parent's ordinary five-field call is refused rather than run one-shot, and a forked parent owns children of its own.
    reason: Neither choice loses anything.
    original: Runs it one-shot, and refuses a forked parent's calls.

Protected roles:
  - id: PROT-1
    level: MUST
    text: A protected call with any key beyond the five, even a null one, gets `OPENAI_CHILD_PROTECTED_ARGUMENTS_INVALID`, whatever its model and effort.
    reason: A judgment must not be continued, steered or left running in the background.
  - id: PROT-2
    level: MUST
    text: A protected call with any model and effort but its role's gets `OPENAI_CHILD_PROTECTED_IDENTITY_INVALID`.
    reason: Another model's verdict would pass for the role's.
  - id: PROT-3
    level: MUST
    text: "Both protected refusals carry `required_fields` and `child_created: false`, and echo nothing of the request."
    reason: The model needs them to correct the call, and an echo would pass request text off as the bridge's.
  - id: PROT-4
    level: MUST
    text: A refused protected call starts no thread.
    reason: The refusal says that no child was created.
  - id: PROT-5
    level: MUST
    text: A valid protected call is carried out, also after the same parent's refused one and when its slots are full.
    reason: A parent that cannot get a judgment goes on without one.
  - id: PROT-6
    level: MUST
    text: Each judgment runs on a fresh, stored thread with the role's model and effort and without `openai_parent`, and gets the whole message.
    reason: A judge that has history or a line to the parent is not independent.
  - id: PROT-7
    level: MUST
    text: A protected call is answered when the judge's turn has completed, with that turn's final message, and never becomes an ordinary child.
    reason: Anything else claims a verdict that was not given.
  - id: PROT-8
    level: MUST
    text: A judgment does not succeed if the engine reads back another model or provider.
    reason: The result would name a judge that did not judge.
  - id: PROT-9
    level: MUST
    text: A judgment does not succeed if the engine reads back another effort.
    reason: The result would claim an effort that was not used.
    original: Does not check the effort.
  - id: PROT-10
    level: MUST
    text: A Sol verdict goes back to the parent and never escalates by itself.
    reason: Only the parent may ask for the escalated role.
  - id: PROT-11
    level: MUST
    text: "A judgment's result has its role's `judgment_tier` and `qualification_requires_host_verification: true`."
    reason: A role name grants no authority; the host must verify the judgment.
  - id: PROT-12
    level: SHOULD
    text: A protected call with a missing, null or blank field gets the five-field help.
    reason: The model can then correct the call at once.
    original: Answers with a bare `OPENAI_CHILD_REQUEST_INVALID`.

reply_to:
  - id: REPLY-1
    level: MUST
    text: An answer to a child's open question completes that child's suspended call, once, with the whole message and its provenance.
    reason: Otherwise the answer is lost or reaches the wrong asker.
  - id: REPLY-2
    level: MUST
    text: A `reply_to` that is not that child's open question gets `OPENAI_CHILD_REPLY_NOT_PENDING` and delivers nothing.
    reason: A progress id, a final message id, an answered id or a sibling's question would misroute the message.
  - id: REPLY-3
    level: MUST
    text: A `reply_to` without `thread_id` gets `OPENAI_CHILD_REPLY_TARGET_REQUIRED`.
    reason: Guessing the child misroutes the answer, and creating one starts work that nobody asked for.
  - id: REPLY-4
    level: MUST
    text: A plain follow-up while a question is open gets `OPENAI_CHILD_REPLY_TO_REQUIRED`.
    reason: The asker is suspended and would not see it, or would take it for the answer.
  - id: REPLY-5
    level: MUST
    text: A child has one open question at most; a second gets `OPENAI_PARENT_QUESTION_ALREADY_PENDING`.
    reason: With two, one of them hangs.
  - id: REPLY-6
    level: MUST
    text: The asker stays suspended until the parent answers, the turn is stopped or the delivery fails.
    reason: Silence is never an answer.
  - id: REPLY-7
    level: MUST
    text: "`pending_reply_ids` and the state `waiting_for_parent` show the open question and no other."
    reason: The parent answers what they show.

Identity:
  - id: IDENT-1
    level: MUST
    text: A new child is a fresh, stored OpenAI thread in the parent's directory, with the model and effort asked for, `openai_parent`, and no tool to delegate with.
    reason: Otherwise the result describes a child that does not exist.
  - id: IDENT-2
    level: MUST
    text: Follow-ups run on the same thread with the same model and effort, and every result and event names the child's own thread, session, model, effort and task.
    reason: The parent relies on the child's memory, and tells children apart by these fields.
  - id: IDENT-3
    level: MUST
    text: A follow-up or answer with another model, effort or task name gets `OPENAI_CHILD_CONTINUATION_IDENTITY_MISMATCH`.
    reason: It was meant for another child, or would change this one unseen.
  - id: IDENT-4
    level: MUST
    text: An accepted message reaches the child that it names whole, and once.
    reason: A cut, repeated or misrouted message changes the task.
  - id: IDENT-5
    level: MUST
    text: An unknown or foreign `thread_id` gets `OPENAI_CHILD_NOT_OWNED_BY_PARENT`, and nothing creates, drives or reveals a child for it.
    reason: A parent has authority over its own children alone.
  - id: IDENT-6
    level: MUST
    text: A child is not used if the engine reads back another model, provider, effort, directory, session or approval policy, or a wider sandbox, at its start or when it is loaded again; nor if its permission profile has changed by then.
    reason: The engine's settings decide what runs, not the request.
  - id: IDENT-7
    level: SHOULD
    text: A foreign child is not told from an unknown one, even when the parent's slots are full.
    reason: Different codes reveal that the id exists.
    original: The codes differ when the slots are full.

State:
  - id: STATE-1
    level: MUST
    text: "A snapshot shows the child's current turn as it is: active from when the engine accepts it until that turn's own end, and ended afterwards."
    reason: Accepted, running and completed are different facts.
  - id: STATE-2
    level: MUST
    text: A turn that failed or was interrupted is reported as that, with no final text.
    reason: Failure is never success.
  - id: STATE-3
    level: MUST
    text: The final text and id are those of the turn's last `final_answer` message, or failing that its last agent message; with neither, the state is `completed_without_answer`.
    reason: Any other text is not the child's answer.
  - id: STATE-4
    level: MUST
    text: "A wait ends when its time is up: `wait_ms` or `timeout_ms`, or their defaults."
    reason: One stuck child would suspend the parent for good.
  - id: STATE-5
    level: MUST
    text: A wait lasts until the turn ends, a question opens or the version passes `after_version`, and then returns at once.
    reason: A wait that sleeps through a change hangs both sides, and one that returns early claims that its time ran out.
  - id: STATE-6
    level: MUST
    text: A parent has ten active children at most; one more gets `OPENAI_CHILD_PARENT_SLOTS_FULL`.
    reason: The cap bounds the work that one parent can leave running.
  - id: STATE-7
    level: MUST
    text: Only a parent's own active children hold its slots, and an ended turn frees one.
    reason: A leaked slot ends all delegation in time.
  - id: STATE-8
    level: MUST
    text: Within one process a child's `version` never falls, and rises with each new turn, message and end of a turn.
    reason: "`wait` compares versions, so a change without a rise is slept through."
  - id: STATE-9
    level: MUST
    text: "`list` names each of the parent's children once."
    reason: A child that is not listed may be forgotten while it runs.
  - id: STATE-10
    level: MUST
    text: A child's message from a turn that is not its active one is refused and not delivered.
    reason: It would pass for news of the current turn.
  - id: STATE-11
    level: SHOULD
    text: "`wait` without `after_version` waits for the next change."
    reason: A wait that returns at once makes the model poll.
    original: Returns at once.

Events:
  - id: EVENT-1
    level: MUST
    text: Each progress message and question reaches the parent, and the child is told `delivered` only if it does.
    reason: Otherwise the message is lost unseen.
  - id: EVENT-2
    level: MUST
    text: The outcome of each turn reaches the parent, in a result or as a `turn_terminal` event.
    reason: A parent that has moved on does not poll.
  - id: EVENT-3
    level: MUST
    text: An event is injected as one message, inside the wrapper, following its schema and with its provenance.
    reason: The wrapper and the provenance keep a child's words from passing for the user's.
  - id: EVENT-4
    level: MUST
    text: Nothing from a child or the bridge is sent to the parent as a turn's or a steer's input.
    reason: Input carries the user's authority.
  - id: EVENT-5
    level: MUST
    text: A child's text cannot close the wrapper.
    reason: Text after a closing tag would read as the user's.
  - id: EVENT-6
    level: MUST
    text: An idle parent is woken after an event, and at no other time.
    reason: An event that no turn reads is lost, and a turn without one is work that nobody asked for.
  - id: EVENT-7
    level: MUST
    text: A busy parent is not interrupted.
    reason: Its work in progress would be lost.
  - id: EVENT-8
    level: MUST
    text: Each event has an id of its own, and is injected at most once.
    reason: The parent would act twice, or drop a new event as a repeat.
  - id: EVENT-9
    level: MUST
    text: An uncertain delivery is reported as unconfirmed, and never resent.
    reason: An injection cannot be read back, so it may or may not have landed.
  - id: EVENT-10
    level: MUST
    text: After an uncertain send to a child, that thread is read back before anything else is sent to it.
    reason: The first message may have started a turn.
  - id: EVENT-11
    level: MUST
    text: "A compacting parent counts as busy: a question stays open, and the wake follows the compaction."
    reason: No turn follows a compaction by itself.
    original: Withdraws the question, and does not wake the parent.
  - id: EVENT-12
    level: MUST
    binding: stdio
    text: A parent that the desktop has unsubscribed from still gets its events and can answer.
    reason: The engine withholds an unsubscribed thread's tool calls, and later unloads it.
    original: The parent stalls, and after a minute its events are lost.
  - id: EVENT-13
    level: MUST
    text: A child's messages and outcomes still flow after a failed send or a restart.
    reason: The child would hang, and its answer be lost.
    original: Holds them until another send succeeds.
  - id: EVENT-14
    level: MUST
    text: One event id has one outcome.
    reason: A parent that drops repeated ids would lose the real answer.
    original: A refused steer emits an `unconfirmed` outcome, and the real one reuses its id.
  - id: EVENT-15
    level: MUST
    text: An event goes to the child's own parent, and tells what that child really said, whole and while it still holds.
    reason: Anything else leaks, or claims what did not happen.
  - id: EVENT-16
    level: SHOULD
    text: A final result that a call returned is not injected as well.
    reason: The parent reads the answer twice, and may be woken for nothing.
    original: Sometimes does both, and always after a control call.
  - id: EVENT-17
    level: SHOULD
    binding: stdio
    text: The wake carries no `additionalContext`.
    reason: It becomes a tool output without a call id, which strict providers reject.
    original: Carries it.
  - id: EVENT-18
    level: SHOULD
    text: Event ids stay unique across a restart.
    reason: A parent that drops repeated ids would lose the later event.
    original: "`needs_attention` ids repeat."

Lifecycle:
  - id: LIFE-1
    level: MUST
    text: "`stop` interrupts the child's active turn, returns in bounded time, and keeps the session."
    reason: Otherwise work runs on, or the child's memory is lost.
  - id: LIFE-2
    level: MUST
    text: A stop is reported as done only when the turn has ended.
    reason: An accepted interrupt is not yet an ended turn.
  - id: LIFE-3
    level: MUST
    text: A stop that comes before `turn/started` still stops that turn.
    reason: The engine refuses an interrupt until then, and the turn runs on.
    original: Refuses the stop; the child runs on.
  - id: LIFE-4
    level: MUST
    text: An interrupt or archive of the parent that the engine accepts stops all its active children.
    reason: The user stopped the work, and cannot see the children.
  - id: LIFE-5
    level: MUST
    text: "Nothing else stops a child: not the end of the parent's turn, an unsubscribe, a refused interrupt or another thread's stop."
    reason: Background work must outlive the turn that began it.
  - id: LIFE-6
    level: MUST
    text: Stopping a parent also stops its judgments in flight.
    reason: They are hidden work that nobody waits for.
    original: The judgment runs on.
  - id: LIFE-7
    level: MUST
    text: "A stopped parent stays stopped until the desktop starts its next turn: its sends get `OPENAI_CHILD_PARENT_STOPPED`, and no wake leaves it running."
    reason: Otherwise the bridge undoes the user's stop.
  - id: LIFE-8
    level: SHOULD
    text: Deleting a parent stops its children.
    reason: Nobody is left to read their results.
    original: They run on.

Privacy:
  - id: PRIV-1
    level: MUST
    text: Ownership and identity survive a restart, and the session takes a follow-up.
    reason: The parent's history still names its children.
  - id: PRIV-2
    level: MUST
    text: A turn or question that died with the engine is not reported as live.
    reason: The parent would wait for it for good.
  - id: PRIV-3
    level: MUST
    text: The bridge writes no prompt, answer or reasoning to disk.
    reason: The engine's history owns the text; a second copy outlives its deletion.
  - id: PRIV-4
    level: MUST
    binding: stdio
    text: Children and judges stay out of the desktop's notifications, requests and lists.
    reason: They are the parent's helpers, not the user's conversations.
  - id: PRIV-5
    level: MUST
    binding: stdio
    text: Judges stay hidden after a restart.
    reason: List rows carry no `threadSource`, so only the bridge's own record can tell them.
    original: Lists them.
  - id: PRIV-6
    level: MUST
    binding: stdio
    text: A child's reasoning reaches no result or event.
    reason: It is hidden from other models.
  - id: PRIV-7
    level: MUST
    text: A child's request for approval or input is refused and reported as `needs_attention`, never approved.
    reason: Only the user can approve, and the user does not see the child.
  - id: PRIV-8
    level: MUST
    text: A child or judge gets no wider sandbox than its parent, and under an `untrusted` parent is itself `untrusted` or read-only; or else the call is refused.
    reason: Delegating must not widen authority.
    original: Always grants full access.
  - id: PRIV-9
    level: SHOULD
    text: "`final_message_id` survives a restart."
    reason: The parent may take a new id for a new answer.
    original: It changes, because legacy history renumbers messages.
  - id: PRIV-10
    level: SHOULD
    binding: stdio
    text: No child's or judge's id appears in a list's `readStates`.
    reason: The id lets the desktop read the hidden thread.
    original: Leaks them.
  - id: PRIV-11
    level: SHOULD
    text: A damaged record costs one child, not all.
    reason: The other sessions are intact.
    original: One damaged file disables every child in the home.

Transport:
  - id: WIRE-1
    level: MUST
    binding: stdio
    text: Traffic that the contract gives the bridge no part in passes once and unchanged, and the bridge makes up none.
    reason: The desktop and the engine must work as they do without a bridge.
  - id: WIRE-2
    level: MUST
    binding: stdio
    text: Each thread's notifications and requests keep their order.
    reason: Deltas and turn events make sense only in order.
  - id: WIRE-3
    level: MUST
    binding: stdio
    text: Each response reaches the side that asked, under that side's id with its type, and replies to the bridge's own requests go no further.
    reason: Both sides number their requests, so equal ids are in flight at once.
  - id: WIRE-4
    level: MUST
    binding: stdio
    text: Lines of many megabytes, UTF-8 split across reads, and U+2028 inside strings pass intact.
    reason: Only a line feed ends a frame.
  - id: WIRE-5
    level: MUST
    binding: stdio
    text: Junk lines and a flooded engine stderr do no harm.
    reason: A full pipe blocks the engine, and one bad line must not end every conversation.
  - id: WIRE-6
    level: MUST
    binding: stdio
    text: When the desktop closes its pipe, the bridge exits and leaves no process.
    reason: An orphaned engine keeps working and keeps its threads locked.
  - id: WIRE-7
    level: MUST
    binding: stdio
    text: When the engine exits, the bridge exits and leaves no process.
    reason: The desktop would wait for replies that cannot come.
    original: Stays alive until the desktop writes again.
  - id: WIRE-8
    level: MUST
    binding: stdio
    text: A frame with a repeated JSON key does no harm.
    reason: It is legal JSON.
    original: Exits, or stops reading the engine.
  - id: WIRE-9
    level: MUST
    binding: stdio
    text: The bridge writes nothing but frames to its stdout; banners and logs go to stderr.
    reason: The desktop parses every line.
