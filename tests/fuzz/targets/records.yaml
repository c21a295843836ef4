# Each process leaves an instance in another kind of state.
process: waiting
variables: { large: "${'x'.repeat(600)}" }
steps:
  - { call: t.do, into: held, undo: [{ call: t.do, with: "${held}" }] }
  - reply: ${large}
  - for: n
    in: [1, 2, 3]
    timeout: 9h
    steps:
      - if: ${n == 2}
        choice: [{ receive: { channel: go, key: k }, into: got }, { wait: 5h }]
    collect: ${n}
    into: all
  - receive: { channel: kept }
output: ${all}
---
process: forked
steps:
  - join: any
    parallel:
      - steps: [{ id: ask, task: { title: t, for: ada, form: { type: boolean }, escalate: { after: 1h, to: grace } } }]
      - steps: [{ for: n, in: [1, 2, 3], concurrency: 2, steps: [{ wait: 1h }], collect: "${n}", into: all }]
      - steps: [{ run: child }]
---
process: child
steps:
  - { call: t.do, undo: [{ call: t.do }] }
  - { session: t, retry: { attempts: 2 }, steps: [{ call: t.do }, { wait: 4h }] }
---
process: stopped
steps:
  - notify: { to: ada, title: t }
  - { call: t.do, participate: false }
  - { call: t.do, with: fail, retry: { attempts: 2, delay: 1ms, on: [no] }, on-fault: stop }
---
process: failed
mode: stateful
steps:
  - { call: t.do, undo: [{ call: t.do }] }
  - transaction: [{ call: t.do, participate: false }, { call: t.do, with: fail }]
---
process: undoing
steps:
  - scope: [{ call: t.do }, { call: t.do, undo: [{ call: t.do }] }, { call: t.do, undo: [{ wait: 1h }] }, { raise: no }]
    catch: [{ compensate: true, steps: [{ wait: 1h }] }]
---
process: handling
steps:
  - { call: t.do, with: fail, catch: [{ steps: [{ call: t.do, with: fail, retry: { attempts: 2, delay: 1h, on: [no] } }] }] }
---
process: triggered
triggers: [{ channel: keyed, per-key: true }, { cron: "0 3 * * *" }]
steps: [{ receive: { channel: keyed, key: "${trigger.key}" }, timeout: 2h }]
---
process: completed
mode: stateful
steps:
  - publish: { channel: kept, id: once, ttl: 3h }
  - publish: { channel: lost, ttl: 1ms }
  - publish: { channel: keyed, key: k }
