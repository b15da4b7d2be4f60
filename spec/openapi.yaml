openapi: 3.1.0
info:
  title: The bridge contract over HTTP
  version: "1"
  description: >-
    The server is the bridge. Its client, the host, runs the agents: it posts their tool calls, polls for what the
    server wants done, and reports what happened. http.md explains the order of messages and each command.
# What every server accepts. Past a limit it may refuse, with the status given.
x-limits:
  body_bytes: 16777216  # 413
  nesting: 256  # 400
  idle_seconds: 600  # a host that has made no request for this long may be closed: 404
servers:
  - url: http://127.0.0.1:8750
security:
  - token: []

paths:
  /v1/hosts:
    post:
      operationId: open_host
      summary: Begin one life of a host, with a command queue of its own.
      responses:
        "201":
          description: The host is open.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Host"}
              example: {host_id: h1}
          links:
            report: {operationId: report, parameters: &new_host {host_id: "$response.body#/host_id"}}
            poll: {operationId: poll, parameters: *new_host}
            delegate: {operationId: openai_child, parameters: *new_host}
            close: {operationId: close_host, parameters: *new_host}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/TooMany"}

  /v1/hosts/{host_id}:
    parameters: &host [{$ref: "#/components/parameters/host_id"}]
    delete:
      operationId: close_host
      summary: End the host's life. Its turns are over; who owns which child is kept.
      responses:
        "204": {description: The host is closed.}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}

  /v1/hosts/{host_id}/commands:
    parameters: *host
    get:
      operationId: poll
      summary: Fetch the commands after the last one received, waiting if there are none.
      parameters:
        - name: after
          in: query
          description: The id of the last command received. The server may forget it and those before it.
          schema: {type: integer, minimum: 0, default: 0}
          example: 0
        - name: wait_ms
          in: query
          description: How long to wait for a first command.
          schema: {$ref: "schemas/core/defs.json#/$defs/wait", default: 0}
          example: 0
      responses:
        "200":
          description: The next commands, oldest first, or none if the time ran out.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Commands"}
              example:
                commands:
                  - {id: 7, type: interrupt_turn, thread_id: C, turn_id: U}
                  - id: 8
                    type: answer_call
                    request_id: r5
                    success: true
                    payload: {delivered: true, parent_thread_id: P}
          links:
            report: {operationId: report, parameters: &same_host {host_id: $request.path.host_id}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}

  /v1/hosts/{host_id}/reports:
    parameters: *host
    post:
      operationId: report
      summary: Announce parents, give the results of commands, and report turns and stops.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Reports"}
            example:
              request_id: r1
              reports:
                - {type: parent_opened, thread_id: P, cwd: /project, permissions: {sandbox: read-only, approval: never}}
                - {type: turn_started, thread_id: P, turn_id: T}
      responses:
        "204":
          description: All the reports are taken, in order. With any other status, none is.
          links:
            poll: {operationId: poll, parameters: *same_host}
            delegate: {operationId: openai_child, parameters: *same_host}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/NotJson"}

  /v1/hosts/{host_id}/tools/openai_child:
    parameters: *host
    post:
      operationId: openai_child
      summary: A parent creates, messages or answers a child, or asks for a judgment.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: &call_fields [request_id, thread_id, turn_id, call_id, arguments]
              properties:
                request_id: &request_id {$ref: "#/components/schemas/Call/properties/request_id"}
                thread_id: &thread_id {$ref: "#/components/schemas/Call/properties/thread_id"}
                turn_id: &turn_id {$ref: "#/components/schemas/Call/properties/turn_id"}
                call_id: &call_id {$ref: "#/components/schemas/Call/properties/call_id"}
                arguments: {$ref: schemas/core/openai_child.json}
            examples:
              child:
                value:
                  request_id: r2
                  thread_id: P
                  turn_id: T
                  call_id: call_1
                  arguments:
                    agent_type: openai_child
                    model: gpt-5.6-luna
                    reasoning_effort: high
                    task_name: menu
                    message: Plan a dinner for six.
                    wait_ms: 0
              judgment:
                value:
                  request_id: r3
                  thread_id: P
                  turn_id: T
                  call_id: call_2
                  arguments:
                    agent_type: gpt6_sol_high_protected_judgment
                    model: gpt-6-sol
                    reasoning_effort: high
                    task_name: review
                    message: Is this menu safe for a nut allergy?
      responses: &call_responses
        "202":
          description: The call is taken. Its result or refusal comes as an `answer_call` command.
          links:
            poll: {operationId: poll, parameters: *same_host}
            control: {operationId: openai_child_control, parameters: *same_host}
            tell: {operationId: openai_parent, parameters: *same_host}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/NotJson"}
        "422": {$ref: "#/components/responses/Refused"}
        "429": {$ref: "#/components/responses/TooMany"}

  /v1/hosts/{host_id}/tools/openai_child_control:
    parameters: *host
    post:
      operationId: openai_child_control
      summary: A parent lists its children, or reads, waits for or stops one.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: *call_fields
              properties:
                request_id: *request_id
                thread_id: *thread_id
                turn_id: *turn_id
                call_id: *call_id
                arguments: {$ref: schemas/core/openai_child_control.json}
            example: {request_id: r4, thread_id: P, turn_id: T, call_id: call_3, arguments: {action: status, thread_id: C}}
      responses: *call_responses

  /v1/hosts/{host_id}/tools/openai_parent:
    parameters: *host
    post:
      operationId: openai_parent
      summary: A child sends its parent progress, or asks a question.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: *call_fields
              properties:
                request_id: *request_id
                thread_id: *thread_id
                turn_id: *turn_id
                call_id: *call_id
                arguments: {$ref: schemas/core/openai_parent.json}
            example: {request_id: r5, thread_id: C, turn_id: U, call_id: call_1, arguments: {message: The starter is chosen.}}
      responses: *call_responses

components:
  securitySchemes:
    token: {type: http, scheme: bearer}

  parameters:
    host_id:
      name: host_id
      in: path
      required: true
      schema: {$ref: "#/components/schemas/HostId"}
      example: h1

  responses:
    Refused:
      description: The arguments break the tool's schema. The body is the refusal's payload, and no `answer_call` follows.
      content:
        application/json:
          schema: {$ref: schemas/core/error.json}
          example: {schemaVersion: 1, error: OPENAI_CHILD_REPLY_TARGET_REQUIRED, message: reply_to needs thread_id.}
    BadRequest:
      description: The body is no JSON or is nested too deeply, or something other than `arguments` breaks its schema.
      content: &problem
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {detail: "What is wrong, and what to do."}
    Unauthorized:
      description: The bearer token is missing or wrong.
      content: *problem
    Forbidden:
      description: The `Host` or `Origin` header names another site.
      content: *problem
    NotFound:
      description: No such host is open. It was closed, or the server has restarted.
      content: *problem
    Conflict:
      description: The `request_id` was used for another request, or `after` names a command that was never issued.
      content: *problem
    TooLarge:
      description: The body is too large.
      content: *problem
    NotJson:
      description: The `Content-Type` is not `application/json`.
      content: *problem
    TooMany:
      description: Too many hosts are open, or this one has left too many commands unfetched.
      content: *problem

  schemas:
    Id: {$ref: "schemas/core/defs.json#/$defs/id"}
    HostId: {type: string, pattern: "^[A-Za-z0-9_-]+$", maxLength: 128}
    RequestId:
      description: New for each post of a host, and the same when that post is sent again.
      type: string
      minLength: 1
      maxLength: 128
    Problem:
      description: A problem document of RFC 9457. It is for the host's author, and never reaches a model.
      type: object
      required: [detail]
      properties: {detail: {type: string}}
    Host:
      type: object
      required: [host_id]
      properties: {host_id: {$ref: "#/components/schemas/HostId"}}
    Call:
      description: What the calls of all tools share. A body that breaks this gets 400, not 422.
      type: object
      required: *call_fields
      properties:
        request_id: {$ref: "#/components/schemas/RequestId"}
        thread_id: {type: string, description: The thread whose model calls.}
        turn_id: {type: string, description: The turn in which it calls.}
        call_id: {type: string, description: "The model's id for the call, as it gave it."}
        arguments: {description: "As the model gave them. The server checks them, not the host."}

    Permissions:
      description: What a thread may do. What is left out is not granted.
      type: object
      required: [sandbox, approval]
      properties:
        sandbox:
          description: It may write nothing, in its directory and `writable_roots`, or anywhere.
          enum: [read-only, workspace-write, danger-full-access]
        approval:
          type: string
          description: When it asks the user. `never` and `untrusted` (before any command not known to be safe) are fixed words.
        network: {type: boolean}
        writable_roots: {type: array, items: {type: string}}
        writable_slash_tmp: {type: boolean}
        writable_tmpdir: {type: boolean}
        profile: {type: [string, "null"], description: Further restrictions that the host knows by this name.}
    ThreadSpec:
      description: The thread that the server wants.
      type: object
      required: [role, parent_id, provider, model, effort, cwd, permissions]
      properties:
        role: {enum: [child, judge]}
        parent_id: {type: string}
        provider: {type: string}
        model: {type: string}
        effort: {type: [string, "null"]}
        cwd: {type: string, description: The working directory.}
        permissions: {$ref: "#/components/schemas/Permissions"}
        hidden: {type: boolean, description: Kept out of the user's sight. Always so in these profiles.}
        instructions: {type: string, description: "For `start_thread`: what the model is told first."}
        tools:
          description: "For `start_thread`: the tools that the model is offered."
          type: array
          items:
            type: object
            required: [name, description, inputSchema]
            properties: {name: {type: string}, description: {type: string}, inputSchema: {type: object}}
    Message:
      description: A finished message of an agent. Reasoning is never one.
      type: object
      required: [id, text]
      properties:
        id: {type: string}
        text: {type: string}
        phase: {type: [string, "null"], description: "`final_answer` marks the answer."}
    Turn:
      type: object
      required: [id, status]
      properties:
        id: {type: string}
        status: {type: string, description: "`inProgress`, `completed`, `interrupted` or `failed`. No other word means success."}
        messages: {type: array, items: {$ref: "#/components/schemas/Message"}}
        error: {type: [string, "null"]}
    Thread:
      description: A thread as it really is, which may differ from what was asked. Null or absent means unknown.
      type: object
      properties:
        id: &unknown_or_text {type: [string, "null"]}
        session_id: *unknown_or_text
        provider: *unknown_or_text
        model: *unknown_or_text
        effort: *unknown_or_text
        cwd: *unknown_or_text
        transcript_path: *unknown_or_text
        permissions:
          description: Given for `start_thread` and `load_thread`.
          anyOf: [{$ref: "#/components/schemas/Permissions"}, {type: "null"}]
        active: {type: boolean, description: A turn is running now.}
        turns: {type: array, description: Oldest first., items: {$ref: "#/components/schemas/Turn"}}

    Commands:
      type: object
      required: [commands]
      properties:
        commands: {type: array, items: {$ref: "#/components/schemas/Command"}}
    Command:
      type: object
      required: [id, type]
      properties:
        id: {type: integer, minimum: 1, description: "1 for a host's first command, and one more for each next."}
      oneOf:
        - $ref: "#/components/schemas/start_thread"
        - $ref: "#/components/schemas/load_thread"
        - $ref: "#/components/schemas/read_thread"
        - $ref: "#/components/schemas/release_thread"
        - $ref: "#/components/schemas/start_turn"
        - $ref: "#/components/schemas/interrupt_turn"
        - $ref: "#/components/schemas/deliver"
        - $ref: "#/components/schemas/wake"
        - $ref: "#/components/schemas/answer_call"
    start_thread:
      required: [spec]
      properties: {type: {const: start_thread}, spec: &spec {$ref: "#/components/schemas/ThreadSpec"}}
    load_thread:
      required: [thread_id, spec]
      properties: {type: {const: load_thread}, thread_id: &text {type: string}, spec: *spec}
    read_thread:
      required: [thread_id, with_turns]
      properties: {type: {const: read_thread}, thread_id: *text, with_turns: {type: boolean}}
    release_thread:
      required: [thread_id]
      properties: {type: {const: release_thread}, thread_id: *text}
    start_turn:
      required: [thread_id, spec, message]
      properties: {type: {const: start_turn}, thread_id: *text, spec: *spec, message: *text}
    interrupt_turn:
      required: [thread_id, turn_id]
      properties: {type: {const: interrupt_turn}, thread_id: *text, turn_id: *text}
    deliver:
      required: [thread_id, text]
      properties: {type: {const: deliver}, thread_id: *text, text: *text}
    wake:
      required: [thread_id]
      properties: {type: {const: wake}, thread_id: *text}
    answer_call:
      required: [request_id, success, payload]
      properties:
        type: {const: answer_call}
        request_id: {$ref: "#/components/schemas/RequestId"}
        success: {type: boolean}
      if: {properties: {success: {const: false}}}
      then:
        properties: {payload: {$ref: schemas/core/error.json}}
      else:
        properties:
          payload:
            anyOf:
              - $ref: schemas/core/snapshot.json
              - $ref: schemas/core/list.json
              - $ref: schemas/core/judgment.json
              - $ref: schemas/core/parent_result.json

    Reports:
      type: object
      required: [request_id, reports]
      properties:
        request_id: {$ref: "#/components/schemas/RequestId"}
        reports: {type: array, items: {$ref: "#/components/schemas/Report"}}
    Report:
      description: One about a thread or a command that the server does not know, or no longer waits for, is ignored.
      oneOf:
        - $ref: "#/components/schemas/command_done"
        - $ref: "#/components/schemas/command_refused"
        - $ref: "#/components/schemas/command_failed"
        - $ref: "#/components/schemas/parent_opened"
        - $ref: "#/components/schemas/parent_stopped"
        - $ref: "#/components/schemas/parent_continued"
        - $ref: "#/components/schemas/turn_started"
        - $ref: "#/components/schemas/message_completed"
        - $ref: "#/components/schemas/turn_ended"
        - $ref: "#/components/schemas/attention_needed"
        - $ref: "#/components/schemas/thread_closed"
    command_done:
      type: object
      required: [type, command_id]
      properties:
        type: {const: command_done}
        command_id: &command_id {type: integer, minimum: 1}
        thread: {$ref: "#/components/schemas/Thread"}
        turn_id: *unknown_or_text
        outcome: {enum: [started, busy, deferred]}
    command_refused:
      type: object
      required: [type, command_id]
      properties: {type: {const: command_refused}, command_id: *command_id}
    command_failed:
      type: object
      required: [type, command_id]
      properties: {type: {const: command_failed}, command_id: *command_id}
    parent_opened:
      type: object
      required: [type, thread_id, cwd, permissions]
      properties:
        type: {const: parent_opened}
        thread_id: &id {$ref: "#/components/schemas/Id"}
        cwd: *text
        permissions: {$ref: "#/components/schemas/Permissions"}
    parent_stopped:
      type: object
      required: [type, thread_id]
      properties: {type: {const: parent_stopped}, thread_id: *id, turn_id: *unknown_or_text}
    parent_continued:
      type: object
      required: [type, thread_id]
      properties: {type: {const: parent_continued}, thread_id: *id}
    turn_started:
      type: object
      required: [type, thread_id, turn_id]
      properties: {type: {const: turn_started}, thread_id: *id, turn_id: *id}
    message_completed:
      type: object
      required: [type, thread_id, turn_id, message]
      properties:
        type: {const: message_completed}
        thread_id: *id
        turn_id: *id
        message: {$ref: "#/components/schemas/Message"}
    turn_ended:
      type: object
      required: [type, thread_id, turn]
      properties: {type: {const: turn_ended}, thread_id: *id, turn: {$ref: "#/components/schemas/Turn"}}
    attention_needed:
      type: object
      required: [type, thread_id, request_method]
      properties: {type: {const: attention_needed}, thread_id: *id, request_method: *text}
    thread_closed:
      type: object
      required: [type, thread_id]
      properties: {type: {const: thread_closed}, thread_id: *id}
