process: loan
description: Two different underwriters must approve a loan, unless the applicant withdraws it first.
input:
  type: object
  required: [applicant, amount]
  properties:
    applicant: { type: string }
    amount: { type: number, exclusiveMinimum: 0 }
    remind_every: { type: string }
    escalate_after: { type: string }
variables:
  application: ${input.pick(['applicant', 'amount'])}
  remind_every: ${input.?remind_every.orValue('1 day')}
  escalate_after: ${input.?escalate_after.orValue('3 days')}
steps:
  # The first branch to finish ends the others, and withdraws their tasks and timers.
  - id: decide
    join: any
    parallel:
      - steps:
          - id: review
            task:
              title: Review loan ${instance.id}
              for: underwriters
              except: ${input.applicant}
              data: ${application}
              form: &verdict
                type: object
                required: [approved]
                properties: { approved: { type: boolean }, note: { type: string } }
              escalate: &escalation { after: "${escalate_after}", to: managers }
            into: verdict
          - id: confirm
            if: ${verdict.approved}
            task:
              title: Confirm loan ${instance.id}
              for: underwriters
              except: ["${input.applicant}", "${steps.review.by}"]
              data: { application: "${application}", review: "${verdict}" }
              form: *verdict
              escalate: *escalation
            into: verdict
          - id: record
            set: { outcome: "${verdict.approved ? 'approved' : 'declined'}" }
      - steps:
          - id: withdrawal
            receive: { channel: withdrawals, key: "${instance.id}" }
          - id: withdraw
            set: { outcome: withdrawn }
      - steps:
          - id: reminders
            while: true
            steps:
              - { id: pause, wait: "${remind_every}" }
              - id: remind
                notify: { to: underwriters, title: "Loan ${instance.id} is still open" }
  - id: tell
    notify: { to: "${input.applicant}", title: "Your loan is ${outcome}" }
output: ${outcome}
