# A reusable workflow: docs/ci.md shows how to call it.
name: judgekit

on:
  workflow_call:
    inputs:
      install:
        description: Arguments for `pip install` that install judgekit and your system.
        type: string
        required: true
      deterministic-metrics:
        description: The metrics that run on every push, separated by spaces.
        type: string
        required: true
      config:
        type: string
        default: judgekit.toml
      baseline:
        description: The baseline run file's path in the repository.
        type: string
        default: baseline.jsonl
      store:
        description: The store's folder, which is kept between runs.
        type: string
        default: .judgekit
      python-version:
        type: string
        default: "3.12"
    secrets:
      OPENAI_API_KEY:
        required: false
      ANTHROPIC_API_KEY:
        required: false

jobs:
  check:
    name: ${{ github.event_name == 'push' && 'deterministic' || 'judged' }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    env:
      TIER: ${{ github.event_name == 'push' && 'deterministic' || 'judged' }}
      CONFIG: ${{ inputs.config }}
    steps:
      - uses: actions/checkout@v5

      - uses: actions/setup-python@v6
        with:
          python-version: ${{ inputs.python-version }}

      - name: Install
        env:
          INSTALL: ${{ inputs.install }}
        run: xargs python -m pip install <<<"$INSTALL"

      - uses: actions/cache/restore@v4
        id: cache
        with:
          path: ${{ inputs.store }}
          key: judgekit-${{ inputs.config }}-${{ env.TIER }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: |
            judgekit-${{ inputs.config }}-${{ env.TIER }}-
            judgekit-${{ inputs.config }}-

      # The main branch's copy, so that a change cannot pass by bringing its own baseline.
      - name: Get the baseline
        env:
          BASELINE: ${{ inputs.baseline }}
          MAIN: ${{ github.base_ref || github.event.repository.default_branch }}
        run: |
          git fetch --quiet --depth=1 origin "refs/heads/$MAIN"
          if git cat-file -e "FETCH_HEAD:$BASELINE" 2>/dev/null; then
            git show "FETCH_HEAD:$BASELINE" >"$RUNNER_TEMP/baseline.jsonl"
          elif [ -f "$BASELINE" ]; then
            echo "::notice::The main branch has no baseline yet, so this branch's own is used."
            cp "$BASELINE" "$RUNNER_TEMP/baseline.jsonl"
          else
            echo "::error::No baseline at $BASELINE. Commit one, or set the baseline input."
            exit 2
          fi

      - name: Check
        env:
          DETERMINISTIC: ${{ inputs.deterministic-metrics }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          only=()
          if [ "$TIER" = deterministic ]; then
            read -ra names <<<"$DETERMINISTIC"
            for name in "${names[@]}"; do only+=(--metric "$name"); done
          fi
          report="$RUNNER_TEMP/judgekit" baseline="$RUNNER_TEMP/baseline.jsonl"
          check() {
            judgekit check "$CONFIG" "${only[@]}" --baseline "$baseline" "$@" \
              --report-md "$report/report.md" --report-html "$report/report.html" \
              --report-junit "$report/junit.xml"
          }
          code=0
          check || code=$?
          if [ "$code" = 2 ]; then
            echo "If the graders or the items changed, main's outputs can be graded the new way."
            code=0
            judgekit run "$CONFIG" "${only[@]}" --regrade "$baseline" --out "$baseline" &&
              check --shared || code=$?
          fi
          if [ ! -f "$report/report.md" ]; then
            mkdir -p "$report"
            echo "judgekit could not decide (exit code $code). The job's log says why." >"$report/report.md"
          fi
          cat "$report/report.md" >>"$GITHUB_STEP_SUMMARY"
          exit "$code"

      # Also after a block or a spent budget: those calls are paid for.
      - uses: actions/cache/save@v4
        if: always() && steps.cache.outcome == 'success'
        with:
          path: ${{ inputs.store }}
          key: ${{ steps.cache.outputs.cache-primary-key }}

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: judgekit-${{ env.TIER }}-${{ hashFiles(inputs.config) }}
          path: ${{ runner.temp }}/judgekit
          overwrite: true

      # A fork's token cannot write comments. Its report is in the job summary.
      - name: Comment
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          [ -f "$RUNNER_TEMP/judgekit/report.md" ] || exit 0
          export MARKER="<!-- judgekit: $CONFIG -->"
          body="$RUNNER_TEMP/comment.md" issues="repos/$GITHUB_REPOSITORY/issues"
          { echo "$MARKER"; cat "$RUNNER_TEMP/judgekit/report.md"; } >"$body"
          ours='.[] | select(.user.type == "Bot" and (.body | startswith(env.MARKER))) | .id'
          ids=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$ours")
          if [ -n "$ids" ]; then
            gh api --silent --method PATCH "$issues/comments/${ids%%$'\n'*}" --field "body=@$body"
          else
            gh api --silent --method POST "$issues/$NUMBER/comments" --field "body=@$body"
          fi
