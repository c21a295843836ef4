process: demo
description: Stocks the shop, and places an order.
steps:
  - { id: stock-up, run: stock-up, with: { stock: { pen: 20 }, credit: { ada: 25 } } }
  - { id: order, run: order, with: { customer: ada, sku: pen, count: 3 }, into: order }
output: ${order}
