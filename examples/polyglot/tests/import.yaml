- name: bills the orders in the inbox
  process: import
  expect:
    output: { billed: 1790, refused: [bob (…4241)] }
    state: { accounts: { ada: 1000, "Hopper, Grace": 540, bob: null } }

- name: bills nobody for a card that is not valid
  process: import
  mocks:
    orders.next-page:
      - result: [{ customer: eve, card: "1", count: 1, cents: 5 }]
      - result: []
  expect:
    output: { billed: 0, refused: [eve (…1)] }
    calls: { ledger.bill: [] }
