process: crash
description: Has a component print its input, and panic.
mode: stateful
steps:
  - { id: panic, call: warehouse.panic, with: { message: "${input.text}" } }
