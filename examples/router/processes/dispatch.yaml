process: dispatch
description: Stands in for the warehouses' own processes.
triggers:
  - { channel: orders-europe }
  - { channel: orders-americas }
steps:
  - notify: { to: dispatchers, title: "Order ${input.id} came on ${trigger.channel}" }
