# The rules of the summaries profile. Ids are stable: a retired id is never used again.

Summaries:
  - id: SUM-1
    level: MUST
    binding: stdio
    text: Each progress message of a managed parent is shown to the desktop as a summary, whole, without waiting for the end of the turn.
    reason: A desktop that shows progress through summaries would lose the note.
  - id: SUM-2
    level: MUST
    binding: stdio
    text: A summary holds the text of the message that its id names, in that thread and turn, and nothing else.
    reason: Anything else promotes hidden reasoning, or claims what the parent never said.
  - id: SUM-3
    level: MUST
    binding: stdio
    text: A final answer is never copied, nor is a message without a phase before a tool item has followed it.
    reason: The answer would pass for a note on work that is still going on.
  - id: SUM-4
    level: MUST
    binding: stdio
    text: A summary's frames follow their schema and come once and in order, and it is completed when its turn ends, however that ends.
    reason: The desktop drops text for an item that it does not know, and shows an open item as running for good.
  - id: SUM-5
    level: MUST
    binding: stdio
    text: Native threads, children and judges get no summaries.
    reason: A native thread has the engine's own, and a hidden thread's would reveal it.
  - id: SUM-6
    level: MUST
    binding: stdio
    text: A summary starts no thread or turn, and puts nothing into the parent's history.
    reason: The parent's words would go to a model that nobody chose, or come back to it as input.
  - id: SUM-7
    level: MAY
    binding: stdio
    text: In a history reply, a parent's turn that holds progress gains its summaries, or loses the engine's own reasoning items, or both.
    reason: A reopened conversation then looks as it did live; the engine's history is untouched either way.
