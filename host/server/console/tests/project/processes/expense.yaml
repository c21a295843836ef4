process: expense
description: A manager approves an expense claim, and then it is paid.
input:
  type: object
  required: [employee, amount, category]
  properties:
    employee: { type: string, minLength: 1 }
    amount: { type: number, exclusiveMinimum: 0, description: In euros. }
    category: { enum: [travel, meals, equipment, training, other] }
    purpose: { type: string, maxLength: 500 }
    receipts:
      type: array
      items: { type: object, required: [number], properties: { number: { type: integer, minimum: 1 }, date: { type: string, format: date } } }
steps:
  - id: approve
    task:
      title: ${input.employee} claims €${input.amount} for ${input.category}
      for: [managers]
      data: ${input}
      form:
        type: object
        required: [approved, costCentre]
        properties:
          approved: { type: boolean, title: "Do you approve it?" }
          costCentre: { type: string, pattern: "^[A-Z]{2}-[0-9]{3}$", description: Such as EN-210. }
          limit: { type: number, minimum: 1, title: Pay no more than }
          note: { type: string, maxLength: 500 }
    into: verdict
  - id: outcome
    switch:
      - when: ${verdict.approved}
        steps:
          - { id: pay, call: ledger.deposit, with: { account: "${input.employee}", amount: 100 } }
          - { id: confirm, notify: { to: "${input.employee}", title: Your claim is paid } }
      - steps:
          - { id: decline, notify: { to: "${input.employee}", title: Your claim is declined } }
output: ${verdict}
