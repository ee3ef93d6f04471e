# shellcheck shell=bash disable=SC2154
# The roles of `walk` and `goal`, for an agent that starts with agent.sh.

# The verifier's reply, with this result for each of the first nine criteria.
verdict() {
    local id all=
    for id in 1 2 3 4 5 6 7 8 9; do all+="${all:+,}{\"id\":$id,\"result\":\"$1\",\"evidence\":\"${2:-seen}\"}"; done
    answer "{\"criteria\":[$all]${3:+,$3}}"
    exit
}

review() { answer "{\"verdict\":\"$1\",\"findings\":[${2:+{\"severity\":\"$2\",\"text\":\"$3\"\}}]}" && exit; }

step() {
    echo '{"action":"'"$1"'","scope":["."],"preconditions":"none","expected":"done","validation":"look","rollback":"undo","risk":"low","agent":"executor","optional":'"${2:-false}}"
}

plan() { answer '{"criteria":["It works"],"stop":"it works","steps":['"${1:-$(step 'Write it')}]${2:+,$2}}" && exit; }

# What every role does when the test has not said otherwise.
behave() {
    case $AGENTIC_ROLE in
    discoverer) echo "Found the module." ;;
    planner) plan "" ;;
    executor | repairer) echo "$AGENTIC_TASK" >"$file" && echo "Wrote $file." ;;
    verifier) verdict PASS ;;
    reviewer) review approved ;;
    evaluator) answer '{"met":false,"reason":"not yet"}' ;;
    esac
}
