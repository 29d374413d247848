#!/usr/bin/env bash
# Real tools through all three plugins. The workspace and all state are in a scratch folder.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/workspace"
cp "$(dirname "$0")"/{eco.yaml,calls.jsonl} "$scratch/workspace"
cd "$scratch/workspace"

unset "${!ECO_@}" # your own settings would beat the demo's
export ECO_HOME="$scratch/state"

step() {
    printf '\n# %s\n$ %s\n' "$1" "${*:2}"
    "${@:2}" </dev/null
}

step "The gate judges each call, and only the allowed ones run." \
    eco-host run --config eco.yaml --file calls.jsonl
step "Each denial is in the audit chain, with its secrets masked." \
    eco-host audit query --decision deny
step "Each denial is also a memory that the agent can search." \
    eco-host memory search denied
step "The chain is whole." \
    eco-host audit verify
