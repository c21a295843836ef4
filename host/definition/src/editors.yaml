$schema: http://json-schema.org/draft-07/schema#
title: A Sprag process
type: object
required: [process]
additionalProperties: false
properties:
  process: { description: "Its name, which is unique in the project.", type: string }
  description: &description { description: Text for readers., type: string }
  input: { description: A JSON Schema that the input must match., type: [object, boolean] }
  constants: { description: Names for plain data., type: object }
  variables: { description: "Variables, with their first values.", type: object }
  steps: &steps { description: "Steps, in order.", type: array, items: { $ref: "#/definitions/step" } }
  output: { description: "The result, unless an `end` gives one." }
  catch: &catch
    description: Handlers for faults. The first that matches runs.
    type: array
    items:
      type: object
      additionalProperties: false
      properties:
        fault: &faults { description: "A fault's name, or a list of them.", type: [string, array], items: { type: string } }
        compensate: { description: Whether the completed steps are undone first., type: boolean }
        steps: *steps
  triggers:
    description: "What starts it, besides a request."
    type: array
    items:
      type: object
      additionalProperties: false
      properties:
        channel: &channel { description: The name of a channel., type: string }
        when: &when { description: A condition., type: [string, boolean] }
        per-key: { description: Whether only one instance is live for each key., type: boolean }
        cron: { description: "minute hour day month weekday, as in `30 2 * * *`.", type: string }
        zone: { description: "The time zone of `cron`, as in Europe/Berlin.", type: string }
        webhook: { description: Serves POST /hooks/NAME., type: string }
        verify:
          description: How a request to the webhook is known to be genuine.
          anyOf:
            - const: process
            - type: object
              additionalProperties: false
              properties:
                hmac-sha256: { description: The header with the body's signature., type: string }
                header: { description: The header with the secret itself., type: string }
                secret: { type: object, properties: { env: { type: string }, file: { type: string } } }
  mode: { description: Whether it is one transaction or a chain of them., enum: [auto, stateless, stateful] }
  persistence: { description: When its instances are stored., enum: [always, never, on-overflow] }
  start-commit: { description: Whether a new instance commits before its first step., enum: [after, participates] }
  queue: { description: A queue from sprag.toml., type: string }
  history: &history { description: "With false, a step leaves no history unless it faulted or waited.", type: boolean }
  on-fault: &on-fault { description: What becomes of a fault that is not caught., enum: [inherit, propagate, stop] }
definitions:
  step:
    type: object
    allOf: [{ $ref: "#/definitions/kinds" }]
    additionalProperties: false
    properties:
      call: &call { description: Runs the activity `component.activity`., type: string }
      set: { description: Assigns variables., type: object }
      snippet:
        description: Runs sandboxed code that reads and writes variables.
        type: object
        additionalProperties: false
        properties:
          js: { description: "JavaScript, which sees `vars`, `input` and `args`.", type: string }
          call: *call
      scope: { <<: *steps, description: "Groups steps, to share `catch`, `retry`, `timeout` or `undo`." }
      transaction: { <<: *steps, description: Runs all of these steps or none. }
      switch:
        description: Takes the first case that holds.
        type: array
        items: { type: object, additionalProperties: false, properties: { when: *when, steps: *steps } }
      while: { <<: *when, description: Repeats `steps` while this holds. }
      for: { description: "Repeats `steps` for each item of `in`, under this name.", type: string }
      in: { description: The list of a `for`., type: [string, array] }
      concurrency: { description: How many iterations run at once., type: integer, minimum: 1 }
      collect: { description: What each iteration adds to the list in `into`. }
      parallel:
        description: Runs branches at once.
        type: array
        items: { type: object, additionalProperties: false, properties: { steps: *steps } }
      join: { description: "With `any`, the first branch to finish ends the others.", enum: [all, any] }
      raise:
        description: Raises a fault.
        type: [string, object]
        additionalProperties: false
        properties: { name: { type: string }, message: {}, data: {}, retryable: { type: [boolean, string] } }
      end: { description: Completes the instance with this output. }
      wait: &wait
        description: "Waits for a duration, such as `30s` or `7 days`, or `until` a time."
        type: [string, object]
        additionalProperties: false
        properties: { until: { type: string } }
      receive: &receive
        description: Waits for a message.
        type: object
        additionalProperties: false
        properties: { channel: *channel, key: {} }
      into: &into { description: The variable that gets the result., type: string }
      choice:
        description: Takes the event that happens first.
        type: array
        items:
          type: object
          additionalProperties: false
          properties: { receive: *receive, wait: *wait, into: *into, steps: *steps }
      publish:
        description: Publishes a message when its transaction commits.
        type: object
        additionalProperties: false
        properties: { channel: *channel, key: {}, id: {}, data: {}, ttl: { type: string } }
      task:
        description: Waits for a person.
        type: object
        additionalProperties: false
        properties:
          title: { description: What people see. }
          for: { description: The users and groups who may act. }
          except: { description: Those who may not. }
          data: { description: What they need in order to decide. }
          form: { description: A JSON Schema for the answer., type: [object, boolean] }
          escalate: { type: object, additionalProperties: false, properties: { after: { type: string }, to: {} } }
      notify:
        description: Puts a notice in people's inboxes.
        type: object
        additionalProperties: false
        properties: { to: {}, title: {}, data: {} }
      run: { description: "Runs a sub-process, and waits for its output.", type: string }
      start: { description: Starts a process on its own., type: string }
      reply: { description: "Answers the caller, and goes on." }
      session: { description: Keeps one live instance of this component for the calls in `steps`., type: string }
      steps: *steps
      with: { description: "The input of the activity, snippet or process." }
      id: { description: "Names the step in history, repair and migration.", type: [string, number] }
      description: *description
      if: { <<: *when, description: Skips the step when false. }
      commit: { description: Where transactions end., enum: [before, after, own, participates] }
      participate: { description: "With false, it stays out of the open transaction.", type: boolean }
      at-most-once: { description: Only a repair repeats the call., type: boolean }
      retry:
        description: Tries again after a retryable fault.
        type: object
        additionalProperties: false
        properties:
          attempts: { description: "How many there are, the first included.", type: integer, minimum: 1 }
          delay: { description: The wait before the second., type: string }
          backoff: { description: What each later wait is multiplied by., type: number }
          max-delay: { description: The longest wait., type: string }
          on: *faults
      timeout: { description: "How long each attempt may take, as in `30s`.", type: string }
      catch: *catch
      undo: { <<: *steps, description: Steps that compensate for this one. }
      on-fault: *on-fault
      history: *history
