# yaml-language-server: $schema=../schemas/test.json
- name: counts visits
  process: hello
  input: { name: Ada }
  state: { visits: { Ada: 2 } }
  expect:
    output: { text: "Hello, Ada!", visits: 3 }
    state: { visits: { Ada: 3 } }
    path: [greet]

- name: needs a name
  process: hello
  input: { name: "" }
  expect:
    fault: no-name
