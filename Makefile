# See docs/testing.md.

VERSION ?= 5.5.1
PORT ?= 9876
SEEDS ?= 10000
FIRST_SEED ?= 1
PLATFORMS ?= linux/amd64 linux/arm64 linux/386 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64 windows/386

# The race detector needs a C compiler, without which Go turns cgo off.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
LINTER_VERSION := 2.15.0
LINTER := $(firstword $(shell go env GOBIN) $(shell go env GOPATH)/bin)/golangci-lint
MODULES := $(sort $(dir $(shell find . -name go.mod -not -path './build/*' -not -path '*/testdata/*')))
REAL_PACKAGES := ./internal/e2e ./internal/broker ./internal/chaos ./internal/realcluster ./rocketmqtest ./examples

.PHONY: test test-real test-install simulate lint linter cluster bench chaos soak

test:
	@set -e; for module in $(filter-out ./internal/bench/,$(MODULES)); do \
		(set -x; go -C $$module test $(RACE) ./...); \
	done
	$(if $(filter ./internal/bench/,$(MODULES)),go -C internal/bench test $(RACE) -short ./...)

test-real:
	go test -tags real -count=1 -timeout 20m $(REAL_PACKAGES)

test-install:
	internal/install/test.sh $(PLATFORMS)

simulate:
	go test -count=1 -timeout 0 -run TestSimulation ./internal/simulation -seeds $(SEEDS) -first-seed $(FIRST_SEED)

lint: linter
	@set -e; for module in $(MODULES); do \
		(set -x; cd $$module; go vet ./...; go vet -tags real ./...; $(LINTER) run --config $(CURDIR)/.golangci.yml ./...); \
	done

linter:
	@$(LINTER) version 2>/dev/null | grep -qF 'version $(LINTER_VERSION) ' || \
		go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINTER_VERSION)

cluster:
	@go build -o build/cluster ./internal/realcluster/cmd/cluster
	@exec build/cluster -version $(VERSION) -port $(PORT)

# ONLY, BROKERS, CLIENTS, ROUNDS, SCALE, PROFILE and NAMESRV_ADDR reach the command as environment variables.
bench:
	@go -C internal/bench build -o $(CURDIR)/build/bench/ ./cmd/...
	@exec build/bench/bench

# Chaos runs both versions unless VERSION is given.
chaos:
	@go build -o build/chaos ./internal/chaos/cmd/chaos
	@exec build/chaos $(if $(filter file,$(origin VERSION)),,-version $(VERSION)) $(SEED:%=-seed %) $(MESSAGES:%=-messages %) $(FAULTS:%=-faults %)

soak:
	@go build -o build/chaos ./internal/chaos/cmd/chaos
	@exec build/chaos -version $(VERSION) -soak $(or $(DURATION),30m) $(SEED:%=-seed %)
