process: quote
description: Prices some items, and says whether they are in stock. It writes nothing, so it never touches the disk.
history: false
input:
  type: object
  required: [sku, count]
  properties:
    sku: { type: string }
    count: { type: integer, minimum: 1 }
constants:
  prices: { pen: 1.99, ink: 7.50, notebook: 4.25 }
  bulk: { from: 10, discount: 0.1 }
steps:
  - if: ${!(input.sku in prices)}
    raise: { name: unknown-product, message: "we do not sell ${input.sku}" }
  - id: price
    set: { total: "${prices[input.sku] * input.count}" }
  - id: discount
    if: ${input.count >= bulk.from}
    set: { total: "${round(total * (1 - bulk.discount), 2)}" }
  - { id: look, call: inventory.level, with: { sku: "${input.sku}" }, into: stock }
output: { total: "${total}", in_stock: "${stock.count >= input.count}" }
