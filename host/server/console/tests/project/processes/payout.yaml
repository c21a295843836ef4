process: payout
description: Pays a supplier. A payment that cannot be made waits for an administrator.
input:
  type: object
  required: [account, cents]
  properties: { account: { type: string }, cents: { type: integer }, iban: { type: string } }
variables: { iban: "${input.?iban.orValue('DE02 1203 0000 0000 2020 51')}" }
steps:
  - id: verify
    snippet:
      js: |
        if (!/^[A-Z]{2}\d\d/.test(vars.iban)) throw new Error("an IBAN begins with a country");
  - id: book
    transaction:
      - { id: look-up, call: ledger.balance, with: { account: "${input.account}" }, into: before }
      - { id: announce, publish: { channel: payouts, key: "${instance.id}", data: "${input}", ttl: 1ms } }
  - { id: pay, call: ledger.charge, with: { account: "${input.account}", amount: "${input.cents}" }, into: after, on-fault: stop }
  - { id: remit, run: remittance, with: "${input}" }
output: ${after}
