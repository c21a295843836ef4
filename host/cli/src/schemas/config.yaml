$schema: http://json-schema.org/draft-07/schema#
title: sprag.toml
type: object
additionalProperties: false
properties:
  components:
    description: The components, by the names that processes call them.
    type: object
    additionalProperties:
      type: object
      required: [source]
      additionalProperties: false
      properties:
        source: { description: "A .wasm file, oci://HOST/REPOSITORY:TAG, builtin:http or builtin:mail.", type: string }
        build: { description: The command that `sprag build` runs., type: string }
        state: &list { description: The buckets that it may read and write., type: array, items: { type: string } }
        http: { <<: *list, description: "The origins that it may send requests to, as in https://*.example.com." }
        networks: { <<: *list, description: "The private ranges to which those may lead, as in 10.0.0.0/8." }
        dirs:
          description: Its directories, by the paths at which it sees them.
          type: object
          additionalProperties:
            type: object
            required: [path]
            additionalProperties: false
            properties:
              path: { description: "Where it is, from the project's folder.", type: string }
              write: { description: Whether the component may change what is in it., type: boolean }
        settings: { description: Values that it can read., type: object }
        secrets:
          description: Settings that are never recorded.
          type: object
          additionalProperties:
            type: object
            additionalProperties: false
            properties:
              env: { description: The environment variable that has it., type: string }
              file: { description: The file that has it., type: string }
              hosts: { <<: *list, description: "The origins that may get it. The component then sees a placeholder." }
        memory: { description: "What one call may use, as in 256 MiB.", type: string }
        timeout: { description: "How long one call may take, as in 30s.", type: string }
        rate: { description: "How often calls may begin, as in 100/s.", type: string }
  trust:
    type: object
    additionalProperties: false
    properties:
      keys: { <<: *list, description: "Files with public keys, of which one must have signed each plugin." }
  registry:
    type: object
    additionalProperties: false
    properties:
      catalogues: { <<: *list, description: "The URLs or folders in which `sprag plugin search` looks." }
      plain-http: { <<: *list, description: "The hosts that may be used without TLS, as in registry.internal:5000." }
      timeout: { description: "How long a registry may be silent, as in 15s.", type: string }
  store:
    type: object
    additionalProperties: false
    properties:
      url: { description: "A file, or postgres://user:password@host/database.", type: string }
      namespace: { description: Lets projects share a PostgreSQL database., type: string }
      reserve: { description: "With less disk space free, new work is refused.", type: string }
  node:
    type: object
    additionalProperties: false
    properties:
      memory: { description: "What components, request bodies and idle instances may use together.", type: string }
      resident: { description: How many idle instances stay in memory., type: integer }
      sessions: { description: How many instances may have an open session., type: integer }
      lease: { description: For nodes that share a store., type: string }
  queues:
    type: object
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        concurrency: { description: How many of its instances run at once., type: integer }
        backlog: { description: How many may wait before new work is refused., type: integer }
        cycle:
          description: "One turn, after which an instance goes to the back."
          type: object
          additionalProperties: false
          properties: { steps: { type: integer }, time: { type: string } }
  recovery:
    type: object
    additionalProperties: false
    properties:
      recover: { description: Whether instances that a crash cut off go on by themselves., type: boolean }
      reprocess: { description: Whether failed instances may be reprocessed., type: boolean }
  soft-stop:
    type: object
    additionalProperties: false
    properties:
      completion: { description: How far running instances go on., enum: [finish-process, finish-cycle, finish-step] }
      drain: { description: Which queued ones are left., enum: [all, not-started, not-started-no-session, none] }
      timeout: { description: When what still runs is interrupted., type: string }
      finish-sessions: { description: Whether open sessions are waited for past the time-out., type: boolean }
  archive:
    type: object
    additionalProperties: false
    properties:
      after: { description: How long an ended instance stays in the live tables., type: string }
      every: { description: The time between two passes., type: string }
      history: { description: "With false, instances are deleted without being archived.", type: boolean }
      to: { description: "same, another redb file, or postgres://…", type: string }
      data: { description: Whether inputs and outputs are written to data files., type: boolean }
      folder: { description: Where data files go., type: string }
      create-folder: { description: Whether a missing folder is created., type: boolean }
      batch: { description: How many instances are moved at a time., type: integer }
      delete-on-failure: { description: Whether what could not be archived is deleted all the same., type: boolean }
      notify-on-failure: { description: Whether mail.admin is told of a pass that failed., type: boolean }
      purge-after: { description: When archived instances are deleted., type: string }
  mail:
    type: object
    additionalProperties: false
    properties:
      url: { description: "smtp://HOST:PORT or smtps://HOST.", type: string }
      from: { description: The sender., type: string }
      admin: { description: Who is told of failures., type: string }
  limits:
    type: object
    additionalProperties: false
    properties:
      definition-size: { description: One process file., type: string }
      definition-depth: { type: integer }
      value-size: { description: "One input, variable, result, message or request body.", type: string }
      value-depth: { type: integer }
      transaction-size: { description: What one transaction writes., type: string }
      transaction-time: { type: string }
      expression-iterations: { type: integer }
      expression-size: { description: What one expression allocates., type: string }
      sub-process-depth: { type: integer }
      component-size: { type: string }
      guest-output: { description: What is kept of one call's printing., type: string }
