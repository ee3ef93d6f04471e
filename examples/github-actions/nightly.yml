# Works on the backlog and the issues labelled "agent" every night, and keeps one pull request up to date.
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
  issues: read
  checks: read
  statuses: read
  actions: read

jobs:
  night:
    runs-on: ubuntu-24.04
    timeout-minutes: 355
    env:
      DOWNLOADS: |
        ~/.cargo/registry/cache
        ~/.npm/_cacache
        ~/.cache/pip
        ~/.cache/uv
        ~/go/pkg/mod/cache
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          # Otherwise the token would be in a file that the agent can read.
          persist-credentials: false

      - id: downloads
        uses: actions/cache/restore@v4
        with:
          path: ${{ env.DOWNLOADS }}
          key: downloads-${{ hashFiles('**/*.lock', '**/*-lock.*', '**/go.sum', '**/requirements*.txt') }}

      # Add the steps that install your project's toolchain and fetch its dependencies here.
      - name: Install agentic-loop, the agent and the sandbox
        env:
          SOURCE: ${{ vars.AGENTIC_LOOP_GIT_URL }}
        run: |
          cargo install --locked --git "${SOURCE:?set the variable AGENTIC_LOOP_GIT_URL}" agentic-loop
          npm install --global --allow-scripts=@anthropic-ai/claude-code @anthropic-ai/claude-code
          sudo apt-get update && sudo apt-get install --yes bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0

      # This comes before the agent's turn, so that no later job runs anything that the agent has left.
      - if: steps.downloads.outputs.cache-hit != 'true'
        uses: actions/cache/save@v4
        with:
          path: ${{ env.DOWNLOADS }}
          key: ${{ steps.downloads.outputs.cache-primary-key }}

      - name: Work
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git fetch origin 'refs/agentic-loop/parked/*:refs/agentic-loop/parked/*'
          agentic-loop import --github --label agent
          exec agentic-loop run --pr --sandbox --engine claude --yes --max-cost 20 --max-duration 5h

      - name: Keep parked and unpushed work, which would vanish with this machine
        if: always()
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          # This token may not push a change to a workflow file, so the artefact has a patch of each.
          mkdir -p "$RUNNER_TEMP/night"
          for ref in $(git for-each-ref --format='%(refname)' refs/agentic-loop/parked/); do
            git show --binary "$ref" >"$RUNNER_TEMP/night/${ref##*/}.patch"
            git push --no-verify origin "$ref" || echo "::warning::$ref is only in the artefact"
          done
          # The last push may have been refused. `git fetch night.bundle BRANCH:BRANCH` gets the commits.
          if [ -n "$(git rev-list -1 --branches --not --remotes)" ]; then
            git bundle create "$RUNNER_TEMP/night/night.bundle" --branches --not --remotes
          fi
          agentic-loop report --output "$RUNNER_TEMP/night/report.html"

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: night-${{ github.run_attempt }}
          path: ${{ runner.temp }}/night
