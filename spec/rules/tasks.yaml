# The rules of the tasks profile. Ids are stable: a retired id is never used again.

Calls:
  - id: TASK-1
    level: MUST
    binding: stdio
    text: A managed parent's `thread/start` gains the twelve `conductor_` tools with every field of their schemas, and the bridge answers them, and the two desktop methods, itself.
    reason: A thread's tools are fixed when it is created, and the engine knows neither method.
  - id: TASK-2
    level: MUST
    binding: stdio
    text: Each call is answered, and the answer follows its schema. A valid call is carried out; any other is refused with a code that fits, and with no effect beyond what the catalogue gives that code.
    reason: An unanswered call hangs the model, a refused valid one loses its message, and a hidden effect leaves work running.
  - id: TASK-3
    level: MUST
    binding: stdio
    text: A call repeated under its `operationId` gives the first result and does not act again, also at the task limit and after a restart. Other arguments under that id, or a withdrawn operation, give `OPERATION_CONFLICT`.
    reason: A retry would otherwise start a second task, or stop a turn that it never meant.
  - id: TASK-4
    level: MUST
    binding: stdio
    text: A message that may or may not have reached the engine is never sent again, and is called `unknown` unless the engine has shown it.
    reason: Calling it failed invites a second delivery, and calling it delivered may lose it.

Creation:
  - id: TASK-5
    level: MUST
    binding: stdio
    text: A ready task is a new, stored thread on the model asked for. The desktop gets its turns and its requests to the user, and the bridge answers none of those.
    reason: The user can follow and approve only what they can see.
  - id: TASK-6
    level: MUST
    binding: stdio
    text: An `empty` task is given nothing of the caller's conversation. A brief quotes the caller's last completed turn, and holds no reasoning and nothing of the open turn. A fork ends on a completed turn of its source.
    reason: The caller chose what the task, and its provider, may see.
  - id: TASK-7
    level: MUST
    binding: stdio
    text: A task works in the caller's directory unless it asks for another. A worktree is a real one, at the commit asked for, and if it cannot be made the task fails and no thread starts.
    reason: A silent fallback lets a task edit files from which it was meant to be kept apart.
  - id: TASK-8
    level: MUST
    binding: stdio
    text: A path that leads out of the caller's directory fails the task. No argument reaches git or a shell as an option or a command, and for a sandboxed caller git runs no program that the repository names.
    reason: The bridge runs outside the sandbox, so it would act there on a model's word.
  - id: TASK-9
    level: MUST
    binding: stdio
    text: A turn that the bridge starts in a task has no wider permissions than the task's owner. A task gets no tool to delegate with, and only a managed parent may call the `conductor_` tools.
    reason: Delegating must not widen authority, nor start work beyond the owner's permits.
  - id: TASK-10
    level: MUST
    binding: stdio
    text: A task on the caller's own provider and model needs no permit. Creating, forking or sending to any other needs one for the caller, and a turn that loses it is interrupted.
    reason: The user decides which further models get the data and the money.

Messages:
  - id: TASK-11
    level: MUST
    binding: stdio
    text: A message reported as accepted has reached that task's thread, whole and once, and the bridge sends a task no other.
    reason: Anything else loses, doubles or misroutes an instruction.
  - id: TASK-12
    level: MUST
    binding: stdio
    text: Each queued message starts a turn of its own, oldest first and as last edited, once the open turn has ended in any way. A withdrawn one is never sent, and one that a restart lost is reported as failed.
    reason: A queued message that joins the open turn changes work that it was meant to follow.
  - id: TASK-13
    level: MUST
    binding: stdio
    text: "`stop` and `interrupt_and_send` interrupt the open turn, unless their pins name another, and claim or act on its end only once it has ended. The bridge interrupts a task for nothing else but a lost permit."
    reason: A claimed stop leaves work running, and the user may be working in the task.

Reading:
  - id: TASK-14
    level: MUST
    binding: stdio
    text: "`read` gives the task's true state and its public history in order, never its reasoning. Each reader has a history cursor of its own, which only that reader's history reads move."
    reason: Reasoning would leak to another provider, and a moved cursor loses messages.
  - id: TASK-15
    level: MUST
    binding: stdio
    text: "`wait` returns when a target has ended a turn or needs the user, tells each reader of each such event once, and otherwise returns when its time is up."
    reason: A missed event hangs the caller, and a repeated one claims what did not happen.
  - id: TASK-16
    level: MUST
    binding: stdio
    text: A task puts nothing into a parent's thread, and does not wake it, except for the reports of that parent's own watch, which are delivered once.
    reason: An unasked wake spends the user's tokens, and a lost report leaves the parent waiting.
  - id: TASK-17
    level: MUST
    binding: stdio
    text: Only the owner writes, and only the owner and observers read, also after a restart. Stale pins are refused, and so is any write from a turn that a report opened.
    reason: Any other caller would gain authority that nobody gave it, and reports would feed a loop with no user in it.

Cards:
  - id: TASK-18
    level: MUST
    binding: stdio
    text: A card's `completion` appears when the turn that holds the instruction has ended, or its delivery has failed. It gives that turn's outcome and last public text, and no later turn changes it.
    reason: The user takes it as the answer to that instruction.
  - id: TASK-19
    level: MUST
    binding: stdio
    text: Once a card's thread may no longer read the task, the card shows nothing of the task's turns. The links both ways stay, and listing cards sends nothing to any thread.
    reason: A preview would outlive the access, and looking at a conversation must not change it.
  - id: TASK-20
    level: MUST
    binding: stdio
    text: Acceptance changes only by the desktop's method, and survives a restart. Only a `pass` by `user` or `deterministic_check` counts as accepted.
    reason: Created, finished and accepted are three facts.

Courtesies:
  - id: TASK-21
    level: SHOULD
    binding: stdio
    text: A retry of a message whose delivery is unknown reads the task's history, and is answered as replayed if the message is there.
    reason: The caller can then go on without guessing.
