# `make help` lists the targets. demo, test and build need only Go and make.

export CAIRN_TOOLS := $(abspath $(or $(CAIRN_TOOLS),.tools))
export AWS_EC2_METADATA_DISABLED := true
# The linter caches findings with absolute paths. A cache shared with another
# checkout replays them against that checkout's files, past any nolint comment.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache

PKGS      ?= ./...
TESTFLAGS ?=
RELEASED  ?= b820248
FUZZTIME  ?= 10m
ROUNDS    ?= 15
SEEDS     ?= 100000
FROM      ?= 1
VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

# template.yaml asks for arm64; the tests build for the machine they run on.
LAMBDA_ARCH ?= arm64
FUNCTIONS   := commands callbacks worker sweeper aws
TEMPLATES    = $(shell grep -rl --include='*.yaml' '^AWSTemplateFormatVersion' template.yaml infra $(wildcard examples))
SCRIPTS      = .ci/run $(shell grep -rlsE '^.!.*sh$$' tools localstack examples)

STAMP = -X main.version=$(VERSION) -X github.com/cairn/cairn/shared/internal/sys/build.version=$(VERSION)
# GOFLAGS is cleared so that a -race meant for tests never reaches what is shipped.
RELEASE = GOFLAGS= CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags '-s -w $(STAMP)'
# $(call bootstrap,FUNCTION,FOLDER)
bootstrap = GOOS=linux GOARCH=$(LAMBDA_ARCH) $(RELEASE) -tags lambda.norpc -o "$(2)/bootstrap" ./functions/$(1)

.DEFAULT_GOAL := help
.PHONY: help demo build deploy test test-real test-localstack lint lint-web lint-infra api-diff soak mutants fuzz bench compare figures screenshots dist tools clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' Makefile

demo: ## Build a graph on an embedded stack and tear it down
	@echo 'Fetching any Go libraries that are not here yet.'
	@go list -deps ./cmd/cairn >/dev/null
	@echo 'Compiling cairn. The first time takes a few minutes, and after that a few seconds.'
	@go run ./cmd/cairn demo

build: ## Build the CLI as bin/cairn
	go build -ldflags '$(STAMP)' -o bin/ ./cmd/cairn

# Without `sam build`, `sam deploy` would upload the checkout as each function's code, and succeed.
deploy: ## Build the functions and deploy the stack CAIRN_STACK, with PARAMETERS and SAMFLAGS (needs the SAM CLI)
	LAMBDA_ARCH=arm64 sam build
	sam deploy --no-fail-on-empty-changeset $(if $(CAIRN_STACK),--stack-name $(CAIRN_STACK)) $(if $(PARAMETERS),--parameter-overrides $(PARAMETERS)) $(SAMFLAGS)

test: ## Run the unit and integration tests on the embedded emulator
	go test $(TESTFLAGS) $(PKGS)

test-real: tools lint-infra ## Test against moto, Kubernetes, OpenTofu, PostgreSQL, the AT Protocol server and the Lambda runtime
	PATH="$$PATH:$(CAIRN_TOOLS)/awscli/bin:$(CAIRN_TOOLS)/jq/bin" tools/test-real $(TESTFLAGS)

test-localstack: ## Deploy to LocalStack and run the integration suite on it (needs Docker and the SAM CLI)
	localstack/test $(TESTFLAGS)

lint: ## Run golangci-lint, on PKGS if given
	@tools/install lint
	"$(CAIRN_TOOLS)/lint/bin/golangci-lint" run $(PKGS)

lint-web: ## Check the console's scripts and styles: layout, types and lint
	@tools/install web
	tools/web/lint

# conda-forge's cfn-lint launcher does not start, so its entry point is called directly.
lint-infra: ## Check the templates, the workflows and the shell scripts
	@tools/install lint aws
	"$(CAIRN_TOOLS)/aws/bin/python" -c 'from cfnlint.runner import main; main()' $(TEMPLATES)
	"$(CAIRN_TOOLS)/lint/bin/actionlint" -shellcheck "$(CAIRN_TOOLS)/lint/bin/shellcheck" .github/workflows/*.yml examples/*/.github/workflows/*.yml
	"$(CAIRN_TOOLS)/lint/bin/shellcheck" $(SCRIPTS)

api-diff: ## Compare the Go API of every importable package with the released commit
	@GOFLAGS= tools/install apidiff
	tools/api-diff $(RELEASED)

soak: ## Run the simulation on SEEDS seeds, starting with FROM
	go test ./shared/internal/testkit/sim -v -run TestSoak -timeout 0 -from $(FROM) -seeds $(SEEDS)

mutants: ## Show that the simulation catches the removal of a safeguard
	go run ./shared/internal/testkit/sim/mutants

fuzz: ## Run each fuzz target for FUZZTIME
	tools/fuzz $(FUZZTIME) $(PKGS)

bench: ## Run the Go benchmarks
	go test -run '^$$' -bench . -benchmem $(PKGS)

compare: build ## Time today's stack against that of the commit RELEASED, over ROUNDS rounds (needs a quiet machine)
	rm -rf bin/released && mkdir -p bin/released
	git archive $(RELEASED) | tar -x -C bin/released
	go build -C bin/released -buildvcs=false -o ../cairn-released ./cmd/cairn
	rm -r bin/released
	CAIRN_STACK= bin/cairn bench --rounds $(ROUNDS) --against bin/cairn-released --emulator bin/cairn-released
	CAIRN_STACK= bin/cairn bench --rounds $(ROUNDS) --against bin/cairn-released

figures: build ## Measure all that docs/performance.md shows (needs Linux, `make tools` and a quiet machine)
	CAIRN_STACK= bin/cairn bench --lifecycle --rounds 3
	CAIRN_STACK= bin/cairn bench --workload chain-500,fan-2000,diamonds-1
	go test -tags real -v -run AreSmall -bench Start -benchtime 9x ./cmd/cairn/internal/bench
	go test -count=1 -v -run 'CostsTheSame|ByKey' ./shared/internal/control/engine
	go test -run '^$$' -bench List -benchtime 3x ./shared/internal/control/engine
	go test -tags real -v -run '^$$' -bench 'Limits|Policies' -benchtime 1x -timeout 60m ./cmd/cairn/internal/bench
	go test -tags real -run '^$$' -bench 'Watching|Open' -benchtime 3x ./cmd/cairn/internal/console
	go test -tags real -run '^$$' -bench ConfigMaps -benchtime 1x ./shared/applier
	go test -tags real -run '^$$' -bench AddedTime -benchtime 10x ./cmd/cairn/internal/tofu

screenshots: ## Photograph the console into bin/screenshots, and renew the README's picture (needs Chromium)
	go test -tags real -count=1 -run TestEveryScreenOfTheDemo ./cmd/cairn/internal/console -screenshots "$(CURDIR)/bin/screenshots"
	cp bin/screenshots/failed-light.png docs/console.png

tools: ## Install the pinned tools into CAIRN_TOOLS (needs micromamba)
	tools/install lint apidiff aws kubernetes tofu postgres pds web lambda $(if $(shell command -v aws),,awscli) $(if $(shell command -v jq),,jq)

dist: ## Package the CLI and the functions into dist/, with checksums
	rm -rf dist
	$(MAKE) $(addprefix dist-cli/,$(PLATFORMS)) $(addprefix dist-function/,$(FUNCTIONS))
	rm -r dist/stage
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) cairn* >SHA256SUMS

clean: ## Remove what was built
	rm -rf bin dist .aws-sam

dist-cli/%: archive = ../../../cairn_$(VERSION)_$(*D)_$(*F)
dist-cli/%:
	GOOS=$(*D) GOARCH=$(*F) $(RELEASE) -o dist/stage/$*/ ./cmd/cairn
	cp LICENSE README.md dist/stage/$*
	cd dist/stage/$* && $(if $(filter windows,$(*D)),zip -qX $(archive).zip,tar -czf $(archive).tar.gz) *

dist-function/%:
	$(call bootstrap,$*,dist/stage/$*)
	zip -qXj dist/cairn-$*_$(VERSION)_lambda_$(LAMBDA_ARCH).zip dist/stage/$*/bootstrap

# `sam build` calls these, one for each function in template.yaml.
.PHONY: build-CommandsFunction build-CallbacksFunction build-WorkerFunction build-SweeperFunction build-AwsFunction
build-CommandsFunction:
	$(call bootstrap,commands,$(ARTIFACTS_DIR))
build-CallbacksFunction:
	$(call bootstrap,callbacks,$(ARTIFACTS_DIR))
build-WorkerFunction:
	$(call bootstrap,worker,$(ARTIFACTS_DIR))
build-SweeperFunction:
	$(call bootstrap,sweeper,$(ARTIFACTS_DIR))
build-AwsFunction:
	$(call bootstrap,aws,$(ARTIFACTS_DIR))
