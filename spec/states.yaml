# A child's `state`. The set is open: a turn that ends with any other status is reported under that status, and is ended.
# `kind` is `no_turn`, `active` (it holds one of the parent's slots) or `ended`.

states:
  not_loaded: {kind: no_turn, meaning: "The bridge knows the child from its records, and has not read the thread since it started."}
  idle: {kind: no_turn, meaning: The thread is loaded and has no turn.}
  running: {kind: active, meaning: "The engine accepted a turn, and that turn has not ended."}
  waiting_for_parent: {kind: active, meaning: The turn is suspended on an open question.}
  stopping: {kind: active, meaning: "A stop is under way, and the turn has not ended."}
  stop_unconfirmed: {kind: active, meaning: The turn did not end in the time that the bridge gives a stop. It may still run.}
  completed: {kind: ended, meaning: The turn completed with an agent message. Only this state has final fields.}
  completed_without_answer: {kind: ended, meaning: The turn completed with no agent message.}
  interrupted: {kind: ended, meaning: "The turn was stopped, or died with the engine."}
  failed: {kind: ended, meaning: The engine reported that the turn failed.}
  unconfirmed: {kind: ended, meaning: "It is not known whether the last send began a turn, so `turn_id` may be null."}
  suspended: {kind: ended, meaning: "The history shows a turn in progress, but the thread is not active."}
  unknown: {kind: ended, meaning: The engine gave the turn no status.}

# `from` and `to` name a state, a kind (any state of that kind), or `new` (no child yet).
transitions:
  - {from: new, to: running, cause: the engine accepts the first message}
  - {from: new, to: unconfirmed, cause: the send is uncertain}
  - {from: running, to: waiting_for_parent, cause: the child asks}
  - {from: waiting_for_parent, to: running, cause: the parent answers or the delivery fails}
  - {from: running, to: stopping, cause: stop}
  - {from: waiting_for_parent, to: stopping, cause: stop}
  - {from: stopping, to: stop_unconfirmed, cause: no end in time}
  - {from: active, to: ended, cause: "that turn's own end"}
  - {from: ended, to: running, cause: the engine accepts a follow-up}
  - {from: ended, to: unconfirmed, cause: the send is uncertain}
  - {from: unconfirmed, to: running, cause: the read-back shows a live turn}
  - {from: unconfirmed, to: idle, cause: the read-back shows no turn}
  - {from: active, to: not_loaded, cause: restart}
  - {from: ended, to: not_loaded, cause: restart}
  - {from: not_loaded, to: ended, cause: loaded with a past turn}
  - {from: not_loaded, to: running, cause: loaded with a live turn}
  - {from: not_loaded, to: idle, cause: loaded with no turn}
  - {from: idle, to: running, cause: the engine accepts a follow-up}
