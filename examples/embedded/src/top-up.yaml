process: top-up
input:
  type: object
  required: [customer, cents]
  properties: { customer: { type: string }, cents: { type: integer, minimum: 1, maximum: 1000000 } }
steps:
  - { id: bonus, call: crm.bonus, with: "${input.customer}", into: percent }
  - id: deposit
    call: ledger.deposit
    with: { account: "${input.customer}", amount: "${input.cents + int(input.cents * percent / 100)}" }
    into: account
output: { balance: "${account.balance}" }
