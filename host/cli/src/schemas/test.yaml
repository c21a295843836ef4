$schema: http://json-schema.org/draft-07/schema#
title: A test of a Sprag process, or a list of them
if: { type: array }
then: { items: { $ref: "#/definitions/test" } }
else: { $ref: "#/definitions/test" }
definitions:
  test:
    type: object
    required: [process]
    additionalProperties: false
    properties:
      name: { description: What the test shows., type: string }
      process: { description: The process to start., type: string }
      input: { description: Its input. }
      id: { description: "The instance's id, which is `test` unless given.", type: [string, number] }
      by: { description: The user who starts it., type: string }
      now: { description: The time at which the test begins., type: string }
      state: &state
        description: "Values, by bucket and key."
        type: object
        additionalProperties: { type: object }
      mocks:
        description: "What activities do. A list gives one answer for each call, and its last repeats."
        type: object
        additionalProperties:
          if: { type: array }
          then: { minItems: 1, items: { $ref: "#/definitions/mock" } }
          else: { $ref: "#/definitions/mock" }
      script:
        description: "What happens once it has started, in order."
        type: array
        items:
          type: object
          minProperties: 1
          maxProperties: 1
          additionalProperties: false
          properties:
            wait: { description: "Lets this much time pass, as in `2 days`.", type: string }
            send:
              description: Publishes a message.
              type: object
              required: [channel]
              additionalProperties: false
              properties: { channel: { type: string }, key: &key { type: [string, number] }, id: *key, data: {} }
            answer:
              description: Completes a task.
              type: object
              additionalProperties: false
              properties:
                step: { description: The task's step. It may be left out if only one is open., type: string }
                by: { description: The user who answers., type: string }
                groups: { description: That user's groups., type: array, items: { type: string } }
                with: { description: The answer. }
            repair:
              description: Gets a stopped step going.
              type: object
              required: [action]
              additionalProperties: false
              properties:
                action: { enum: [retry, complete, skip, fail] }
                step: { type: string }
                input: {}
                result: {}
                variables: { type: object }
            operate: { description: What an operator does to the instance., enum: [cancel, terminate, reprocess] }
            expect: { $ref: "#/definitions/expect" }
      expect: { $ref: "#/definitions/expect" }
  mock:
    if: { type: string }
    then: { description: Runs the activity itself., const: real }
    else:
      type: object
      additionalProperties: false
      properties:
        result: { description: What it returns. }
        fault: &fault
          description: "A fault's name, or the fault."
          type: [string, object]
          required: [name]
          additionalProperties: false
          properties: { name: { type: string }, message: { type: string }, data: {}, retryable: { type: boolean } }
        after: { description: How long it takes., type: string }
      not: { required: [result, fault] }
  expect:
    description: How things must stand.
    type: object
    additionalProperties: false
    properties:
      status: { enum: [waiting, stopped, completed, failed, cancelled, terminated] }
      output: { description: The whole output. }
      reply: { description: The whole reply. }
      fault: *fault
      variables: { description: Some variables of an instance that has not ended., type: object }
      state: *state
      at: { description: The steps at which it waits or is stopped., type: array, items: { type: string } }
      path: { description: "The steps with an id that have completed, in that order.", type: array, items: { type: string } }
      calls:
        description: "For some activities, the input of each call."
        type: object
        additionalProperties: { type: array }
