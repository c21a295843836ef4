process: import
variables: { billed: 0, refused: [] }
steps:
  - session: orders
    steps:
      - while: ${page != []}
        steps:
          - { call: orders.next-page, with: { size: 2 }, into: page }   # Python
          - for: order
            in: ${page}
            steps:
              - { call: cards.is-valid, with: "${order.card}", into: valid }   # C
              - { call: pricing.total, with: "${order}", into: cents }   # TypeScript
              - if: ${valid}
                call: ledger.bill   # Rust
                with: { customer: "${order.customer}", cents: "${cents}" }
              - snippet:
                  js: |
                    if (vars.valid) vars.billed += vars.cents;
                    else vars.refused.push(`${vars.order.customer} (…${vars.order.card.slice(-4)})`);
output: { billed: "${billed}", refused: "${refused}" }
