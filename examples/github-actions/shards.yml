# Splits one backlog over four machines, which push verified commits to the branch that the workflow is started on.
# Copy it to .github/workflows/. docs/nightly.md lists the secret and the variable that it needs.
name: Sharded agents

on: workflow_dispatch

concurrency: sharded-agents-${{ github.ref }}

permissions:
  contents: write

jobs:
  shard:
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    runs-on: ubuntu-24.04
    timeout-minutes: 355
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.ref_name }}
          fetch-depth: 0

      # Add the steps that install your project's toolchain and dependencies here.
      - name: Install agentic-loop and the agent
        env:
          SOURCE: ${{ vars.AGENTIC_LOOP_GIT_URL }}
        run: |
          cargo install --locked --git "${SOURCE:?set the variable AGENTIC_LOOP_GIT_URL}" agentic-loop
          npm install --global --allow-scripts=@anthropic-ai/claude-code @anthropic-ai/claude-code
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"

      - name: Work
        timeout-minutes: 330
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        # Each shard has a budget of its own.
        run: exec agentic-loop run --engine claude --yes --no-sandbox --shard "$SHARD" --max-iterations 1 --max-cost 10 --max-duration 5h

      - name: Keep parked work, and report
        if: always()
        run: |
          # Secrets are masked on these refs, and on no others.
          for ref in $(git for-each-ref --format='%(refname)' refs/agentic-loop/parked/ refs/agentic-loop/shelf/); do
            git push origin "$ref" || echo "::warning::$ref was not pushed"
          done
          agentic-loop report --output "$RUNNER_TEMP/report.md"
          cat "$RUNNER_TEMP/report.md" >>"$GITHUB_STEP_SUMMARY"
