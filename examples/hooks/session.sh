#!/bin/sh
# Plays the part of three coding agents: sends their hooks to eco-hook, then shows the audit chain.
# No agent is started and no tool call is run. All files go to a scratch folder.
set -eu
ECO_CONFIG="$(cd "$(dirname "$0")" && pwd)/eco.yaml"
scratch=$(mktemp -d)
export ECO_CONFIG ECO_HOME="$scratch/eco"
trap 'eco-host hook stop; rm -r "$scratch"' EXIT

send() { # AGENT EVENT TOOL INPUT
    printf '%s %s %s %s\n' "$@"
    printf '{"session_id": "demo", "cwd": "/project", "hook_event_name": "%s", "tool_name": "%s",
             "tool_input": %s, "tool_response": "done"}' "$2" "$3" "$4" | eco-hook "$1" | sed 's/^/    /'
}

send claude PreToolUse Bash '{"command": "pytest -q"}'
send claude PostToolUse Bash '{"command": "pytest -q"}'
send codex PreToolUse Bash '{"command": "git push -f origin main"}'
send gemini BeforeTool replace '{"file_path": "migrations/001.sql"}'
send gemini AfterTool replace '{"file_path": "migrations/001.sql"}'

echo
eco-host audit tail
