version: "2"

run:
  build-tags: [real]
  timeout: 10m
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exptostd
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - makezero
    - mirror
    - modernize
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - sloglint
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        shipped:
          files: ["!$test", "!**/*test/*.go"]
          deny:
            - pkg: github.com/stretchr/testify
              desc: test helpers belong in a ...test package
            - pkg: github.com/cairn/cairn/localstack/servertest
              desc: only tests start real servers
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable:
        # Tests compare numbers and JSON text exactly on purpose: 1 and 1.0 differ.
        - encoded-compare
        - float-compare
        # A failed assertion on an error need not end the test.
        - require-error
  exclusions:
    warn-unused: false
    presets:
      - std-error-handling
    rules:
      # The doc comment of an interface's method is not repeated on each implementation.
      - linters: [revive]
        text: "^exported: exported method"
      - linters: [revive]
        text: "^unused-parameter"
        path: _test\.go

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/cairn/cairn]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
