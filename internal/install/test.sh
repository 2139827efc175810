#!/usr/bin/env bash
# Installs the library as its users do, in modules outside the checkout, and cross-builds it
# for the platforms in the arguments. The zips and the git URL give the last commit.
set -euo pipefail

CHECKOUT=$(cd "$(dirname "$0")/../.." && pwd)
core=github.com/rocketmq/rocketmq
otel=$core/otelrocketmq
export CGO_ENABLED=0 GOWORK=off NAMESRV_ADDR=

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

step() { echo "--- $* (at $SECONDS s)"; }
fail() { echo "FAIL: $*" >&2; exit 1; }

# publish MODULE VERSION TREE [PATHSPEC...] puts a git tree into the file:// proxy.
publish() {
  local module=$1 version=$2 tree=$3 dir=$work/proxy/$1/@v
  mkdir -p "$dir"
  git -C "$CHECKOUT" archive --format=zip --prefix="$module@$version/" --output="$dir/$version.zip" "$tree" "${@:4}"
  git -C "$CHECKOUT" show "$tree:go.mod" >"$dir/$version.mod"
  echo "{\"Version\": \"$version\"}" >"$dir/$version.info"
}

# publish_core VERSION COMMIT leaves out the nested modules, as a module zip must.
publish_core() {
  local nested
  nested=$(git -C "$CHECKOUT" ls-tree -r --name-only "$2" | sed -n 's|\(.*\)/go\.mod$|:!\1|p')
  # shellcheck disable=SC2086 # one pathspec a word
  publish "$core" "$1" "$2" $nested
}

# readme_commands N prints the Nth shell block of the README's Installation section.
readme_commands() {
  awk -v wanted="$1" '
    /^## / { installing = $0 == "## Installation" }
    /^```/ { printing = installing && $0 == "```sh" && ++seen == wanted; next }
    printing' "$CHECKOUT/README.md"
}

# as_user NAME COMMANDS installs with the commands in a new module, and runs copies of two examples.
as_user() (
  mkdir -p "$work/$1" && cd "$work/$1"
  go mod init "example.com/$1"
  eval "$2"
  cp -R "$CHECKOUT/examples/quickstart" "$CHECKOUT/otelrocketmq/example" .
  find . -name '*_test.go' -delete
  go mod tidy
  go list -m "$core" "$otel"
  go run ./quickstart | grep 'received "hello"'
  go run ./example | grep -c '^messaging_'
)

step "a program with the three roles links nothing for tests"
test_code="^testing(/|$)|/httptest$|testify|golang/mock|goleak|rapid$|/rocketmqtest$|/internal/(broker|realcluster|example)"
go -C "$CHECKOUT" list -deps ./rocketmqtest | grep -E "$test_code" >/dev/null || fail "the check misses the embedded broker"
linked=$(go -C "$CHECKOUT" list -deps ./client ./producer ./consumer ./admin ./trace)
! grep -E "$test_code" <<<"$linked" || fail "these packages are linked"

public=$(go -C "$CHECKOUT" list ./... | grep -vE '/(internal|examples)(/|$)')
for platform in "$@"; do
  step "build for $platform"
  # Most of the time goes to the standard library, and less of it without optimisation.
  # shellcheck disable=SC2086 # one package a word
  GOOS=${platform%/*} GOARCH=${platform#*/} go -C "$CHECKOUT/otelrocketmq" build -gcflags='all=-N -l -dwarf=false' . $public
done

# otelrocketmq's replace directive means nothing to its users. They get the commit that it requires.
required=$(go -C "$CHECKOUT/otelrocketmq" list -m -f '{{.Version}}' "$core")
git -C "$CHECKOUT" merge-base --is-ancestor "${required##*-}" HEAD || fail "otelrocketmq requires $required, which is no commit of this branch"
publish_core "$required" "${required##*-}"
publish_core v0.1.0 HEAD
publish "$otel" v0.1.0 "$(git -C "$CHECKOUT" rev-parse HEAD:otelrocketmq)"

# A module cache of its own keeps these versions out of the user's, which still serves the dependencies.
proxies=$(go env GOPROXY)
GOPROXY="file://$work/proxy,file://$(go env GOMODCACHE)/cache/download,${proxies%,direct}"
export GOPROXY GOMODCACHE=$work/cache GOSUMDB=off GOFLAGS="-modcacherw -buildvcs=false"

step "install from module zips"
as_user zip "go get $core@v0.1.0 $otel@v0.1.0"
step "install from a local git URL"
as_user git "$(readme_commands 2)"
step "install with replace directives"
as_user replace "$(readme_commands 1)"

step "install otelrocketmq alone, with the core that it requires (if this fails, see docs/testing.md)"
mkdir "$work/alone" && cd "$work/alone"
go mod init example.com/alone
go get "$otel@v0.1.0"
go list -m "$core" | grep -F "$required"
go build "$otel"

step "ok"
