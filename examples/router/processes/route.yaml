process: route
description: Sends each order to the warehouse for its country, and large ones to the auditors too.
mode: stateless   # makes it an error to add a step that needs a checkpoint
triggers:
  - { channel: orders }
input:
  type: object
  required: [id, country, total]
  properties:
    id: { type: string }
    country: { type: string }
    total: { type: number }
constants:
  europe: [AT, CH, DE, FR, IT]
  americas: [BR, CA, MX, US]
  audit_above: 1000
steps:
  - id: audit
    if: ${input.total > audit_above}
    notify: { to: auditors, title: "Order ${input.id} is for ${input.total}" }
  # A message is published when the run commits, and its id drops an order that comes twice.
  - id: region
    switch:
      - when: ${input.country.upper() in europe}
        steps: [{ publish: { channel: orders-europe, id: "${input.id}", data: "${input}" } }]
      - when: ${input.country.upper() in americas}
        steps: [{ publish: { channel: orders-americas, id: "${input.id}", data: "${input}" } }]
      - steps:
          - id: reject
            raise: { name: no-route, message: "no warehouse ships to ${input.country}" }
