process: stocktake
description: Counts each shelf of the warehouse.
mode: stateful
queue: imports
input: { type: object, required: [shelves, ms], properties: { shelves: { type: integer }, ms: { type: integer } } }
variables: { shelf: 0 }
steps:
  - id: shelves
    while: ${shelf < input.shelves}
    steps:
      - { id: count, call: warehouse.sleep, with: { ms: "${input.ms}" } }
      - { id: next, set: { shelf: "${shelf + 1}" } }
