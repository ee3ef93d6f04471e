#!/bin/sh
# Stands in for an agent: reads the prompt, looks once, and answers with the watcher's block.
cat >/dev/null
if grep -qs imported import.log; then
    reply='{"done": true, "summary": "The import has finished."}'
else
    reply='{"done": false, "wakeInSeconds": 60, "summary": "Nothing in import.log yet."}'
fi
fence='```'
printf '%s\n' "${fence}json $AGENTIC_REPLY_TAG" "$reply" "$fence"
