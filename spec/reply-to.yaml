# What a valid, ordinary `openai_child` call does. The first row whose conditions all hold decides; a condition that a
# row leaves out always holds.
#   has_thread     the call has a `thread_id`, which names one of the caller's children
#   question_open  that child has an open question
#   reply_to       `absent`, `open_question` (the id of that question) or `other` (anything else)

- when: {has_thread: false, reply_to: absent}
  action: create
  rule: IDENT-1
- when: {has_thread: false}
  action: refuse
  code: OPENAI_CHILD_REPLY_TARGET_REQUIRED
  rule: REPLY-3
- when: {has_thread: true, question_open: false, reply_to: absent}
  action: send
  rule: IDENT-4
- when: {has_thread: true, question_open: true, reply_to: absent}
  action: refuse
  code: OPENAI_CHILD_REPLY_TO_REQUIRED
  rule: REPLY-4
- when: {has_thread: true, question_open: true, reply_to: open_question}
  action: answer
  rule: REPLY-1
- when: {has_thread: true}
  action: refuse
  code: OPENAI_CHILD_REPLY_NOT_PENDING
  rule: REPLY-2
