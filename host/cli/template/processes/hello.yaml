# yaml-language-server: $schema=../schemas/process.json
process: hello
input: { type: object, properties: { name: { type: string } } }
steps:
  - id: greet
    call: greeter.greet
    with: { name: "${input.?name.orValue('world')}" }
    into: greeting
output: ${greeting}
