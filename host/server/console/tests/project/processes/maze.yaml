process: maze
description: Passes by most of its steps, and then asks for an answer with conditions.
steps:
  - { id: loop, while: false, steps: [{ id: never, set: { x: 1 } }] }
  - { id: block, if: false, scope: [{ id: inside, set: { x: 2 } }] }
  - { id: pick, switch: [{ when: false, steps: [{ id: unpicked, set: { x: 3 } }] }] }
  - { id: race, choice: [{ receive: { channel: nothing } }, { wait: 1ms }] }
  - id: ask
    into: answer
    task:
      title: Find the way out
      for: [guides]
      data: { doors: [{ side: left, steps: 3 }, { side: right, steps: 4 }] }
      form:
        type: object
        required: [found]
        properties:
          found: { type: boolean }
          day: { type: string, format: date }
          exit: { type: object, required: [street], properties: { street: { type: string }, country: { type: string, default: DE } } }
        if: { properties: { found: { const: false } } }
        then: { required: [reason], properties: { reason: { type: string } } }
output: ${answer}
