process: stock-up
description: Adds to the stock and to customers' credit, in one transaction.
input:
  type: object
  additionalProperties: false
  properties:
    stock: { type: object, additionalProperties: { type: integer, minimum: 0 } }
    credit: { type: object, additionalProperties: { type: number, minimum: 0 } }
steps:
  - for: sku
    in: ${input.?stock.orValue({}).keys()}
    steps:
      - { call: inventory.restock, with: { sku: "${sku}", count: "${input.stock[sku]}" }, into: level }
    collect: ${[sku, level.count]}
    into: stock
  - for: customer
    in: ${input.?credit.orValue({}).keys()}
    steps:
      - { call: ledger.deposit, with: { account: "${customer}", amount: "${input.credit[customer] * 100}" }, into: account }
    collect: ${[customer, account.balance / 100]}
    into: credit
output: { stock: "${stock.toMap()}", credit: "${credit.toMap()}" }
