# Works on the backlog every night and opens a pull request with the verified commits.
# Copy it to .github/workflows/. docs/nightly.md lists the secret, the variable and the setting that it needs.
name: Nightly agent

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

concurrency: nightly-agent

permissions:
  contents: write
  pull-requests: write

jobs:
  night:
    runs-on: ubuntu-24.04
    timeout-minutes: 355
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          # Only the steps that name the token get it, and the agent's step is not one of them.
          persist-credentials: false

      # Add the steps that install your project's toolchain and dependencies here.
      - name: Install agentic-loop and the agent
        env:
          SOURCE: ${{ vars.AGENTIC_LOOP_GIT_URL }}
        run: |
          cargo install --locked --git "${SOURCE:?set the variable AGENTIC_LOOP_GIT_URL}" agentic-loop
          npm install --global --allow-scripts=@anthropic-ai/claude-code @anthropic-ai/claude-code

      - name: Go on from the open pull request, or start a branch
        id: branch
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          ours='map(select((.isCrossRepository | not) and (.headRefName | startswith("agentic-loop/night-"))))'
          open=$(gh pr list --limit 1000 --json headRefName,isCrossRepository --jq "$ours | .[0].headRefName // empty")
          if [ -n "$open" ]; then git switch "$open"; else git switch --create "agentic-loop/night-$GITHUB_RUN_ID"; fi
          git fetch origin 'refs/agentic-loop/*:refs/agentic-loop/*'
          echo "open=$open" >>"$GITHUB_OUTPUT"

      - uses: actions/cache/restore@v4
        with:
          path: ${{ runner.temp }}/state
          key: agentic-loop-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: agentic-loop-

      - name: Work
        # The step ends before the job does, so that the night's commits are still pushed.
        timeout-minutes: 330
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: exec agentic-loop run --engine claude --verify --yes --max-cost 20 --max-duration 5h --state-dir "$RUNNER_TEMP/state"

      - uses: actions/cache/save@v4
        if: always()
        with:
          path: ${{ runner.temp }}/state
          key: agentic-loop-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Write the report
        if: always()
        run: |
          agentic-loop report --state-dir "$RUNNER_TEMP/state" --output "$RUNNER_TEMP/report.html"
          agentic-loop report --state-dir "$RUNNER_TEMP/state" --output "$RUNNER_TEMP/report.md"
          cat "$RUNNER_TEMP/report.md" >>"$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report-${{ github.run_attempt }}
          path: ${{ runner.temp }}/report.html

      - name: Push, and open or update the pull request
        if: always() && steps.branch.outcome == 'success'
        env:
          GH_TOKEN: ${{ github.token }}
          OPEN: ${{ steps.branch.outputs.open }}
        run: |
          # Parked work would otherwise vanish with this machine.
          if [ -n "$(git for-each-ref refs/agentic-loop/)" ]; then
            git push origin 'refs/agentic-loop/*:refs/agentic-loop/*' || echo "::warning::Some parked work was not pushed"
          fi
          [ "$(git rev-parse HEAD)" != "$GITHUB_SHA" ] || exit 0
          git push --set-upstream origin HEAD
          head -c 60000 "$RUNNER_TEMP/report.md" >"$RUNNER_TEMP/body.md" || echo "See the job's log." >"$RUNNER_TEMP/body.md"
          if [ -n "$OPEN" ]; then
            gh pr comment "$OPEN" --body-file "$RUNNER_TEMP/body.md"
          else
            gh pr create --base "$GITHUB_REF_NAME" --title "Nightly work from $(date +%F)" --body-file "$RUNNER_TEMP/body.md"
          fi
