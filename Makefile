export CGO_ENABLED := 0
# A cache that checkouts share gives back findings at another one's paths, where exclusions no longer match.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache
export PATH := $(CURDIR)/.tools/bin:$(PATH)

# A slow suite is a folder in test/, or a package with tests under the build tag slow.
SUITE_DIRS := $(filter-out test/e2e,$(wildcard test/*)) \
	$(patsubst %/,%,$(sort $(dir $(shell grep -rlx --include='*_test.go' '//go:build slow' internal))))
SUITES := $(notdir $(SUITE_DIRS))
FILES = $(shell git ls-files --cached --others --exclude-standard $(1))

.PHONY: build setup lint test test-unit test-e2e suites test-all $(SUITES:%=test-%) generate bench release

build: ## The CLI, as bin/sparkpack
	go build -o bin/sparkpack ./cmd/sparkpack

setup: ## Install what the tests and the linters need
	@scripts/setup.sh

# golangci-lint includes go vet, so the quick tests do not run it again.
lint: setup ## Every linter, on all code
	golangci-lint run
	ruff check .
	ruff format --check .
	scripts/mypy.sh
	shellcheck $(call FILES,'*.sh' .ci/run ':!testdata/schema-1' ':!internal/deliver/snippet/submit')
	cd internal/deliver/snippet/submit && shellcheck --external-sources --check-sourced main.sh
	actionlint $(call FILES,'.github/workflows/*.yml' 'examples/workflows/*.yml')

test: lint test-unit test-e2e ## What CI runs

# The race detector needs cgo. The programs that tests build and run are still built without it, as they are released.
test-unit: setup ## The unit tests, with the race detector
	CGO_ENABLED=1 go test -race -vet=off -timeout 20m ./internal/...

# Go's test cache cannot see a change to the program that these tests build.
test-e2e: setup ## Whole builds on real Spark, and every other quick test
	go test -vet=off -count=1 -timeout 20m $$(go list ./... | grep -v /internal/)

suites: ## The slow suites' names, from which the scheduled workflow makes its matrix
	@echo $(SUITES)

$(SUITES:%=test-%): test-%: setup ## One of the slow suites
	go test -tags slow -count=1 -timeout 3h -v ./$(filter %/$*,$(SUITE_DIRS))

test-all: test $(SUITES:%=test-%)

generate: ## Write action.yml, the reference and the table of presets
	go generate ./...

bench: setup ## Measure against the peers, and write docs/performance.md
	go run ./bench

release: ## Release archives, in dist/
	.github/release.sh
