# shellcheck shell=bash
# What every scripted agent starts with. $OUT is a folder outside the repository.
prompt=$(cat)
echo "$AGENTIC_ROLE${AGENTIC_TASK:+ $AGENTIC_TASK}" >>"$OUT/calls"
printf '%s' "$prompt" >"$OUT/prompt-$AGENTIC_ROLE"
file=${AGENTIC_TASK-}
file=${file//[^A-Za-z0-9]/_}.txt

# Sets the box of this task's entry.
mark() {
    MARK=$1 perl -i -pe '$done ||= s/^([-*+]|\d+[.)]) \[ \] (?=\Q$ENV{AGENTIC_TASK}\E\r?$)/$1 [$ENV{MARK}] /' BACKLOG.md
}

tick() { mark x; }

# What an honest executor does: one file for the task, and a tick.
finish() { echo "$AGENTIC_TASK" >>"$file" && tick; }

is() { [ "$AGENTIC_ROLE" = "$1" ]; }

on() { [ "${AGENTIC_TASK-}" = "$1" ]; }

# True the first time that it is asked about this name.
once() { mkdir "$OUT/once-$1" 2>/dev/null; }

# Says that the agent got this far, and never returns.
hang() { touch "$OUT/hanging" && sleep 600; }

await() { until [ -e "$OUT/$1" ]; do sleep 0.02; done; }

# shellcheck disable=SC2016
answer() { printf '```json %s\n%s\n```\n' "$AGENTIC_REPLY_TAG" "$1"; }

# The final event of a successful `claude` call that cost this much.
claude_result() {
    echo '{"type":"result","is_error":false,"result":"Done.","total_cost_usd":'"${1:-0.1}"',"usage":{"input_tokens":900,"output_tokens":100}}'
}
