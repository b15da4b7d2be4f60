# The rules of the HTTP binding itself. They apply to every HTTP implementation, and to no other.

HTTP binding:
  - id: HTTP-1
    level: MUST
    binding: http
    text: Each request gets the status and the body that openapi.yaml gives it, and never a 5xx.
    reason: The host cannot tell whether the request was acted on.
  - id: HTTP-2
    level: MUST
    binding: http
    text: A command is sent again, unchanged, until a poll's `after` acknowledges it.
    reason: A poll's answer may be lost with its connection, and the command with it.
  - id: HTTP-3
    level: MUST
    binding: http
    text: A post that is repeated under its `request_id` gets the same status, and does not act again.
    reason: A host that lost the answer must repeat the post, and would start or message a child twice.
  - id: HTTP-4
    level: MUST
    binding: http
    text: A server that has a token answers each request without it with 401, and does not act on it.
    reason: Anyone who can reach the port could read and steer the agents.
