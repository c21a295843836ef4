process: crowd
description: Starts an instance that ends and one that waits, for each item.
mode: stateful
history: false
steps:
  - for: item
    in: ${input}
    steps: [{ start: linger, with: true }, { start: linger, with: false }]
