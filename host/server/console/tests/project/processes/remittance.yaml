process: remittance
description: Tells the accountants of a payment.
mode: stateful
steps:
  - { id: tell, notify: { to: [accountants], title: "Paid ${input.account}", data: "${input}" } }
