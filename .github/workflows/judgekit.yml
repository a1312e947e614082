# A reusable workflow: docs/ci.md shows how to call it. After installing, its steps are those of
# action.yml. They are repeated here so that this file works when it is copied on its own.
name: judgekit

on:
  workflow_call:
    inputs:
      install:
        description: Arguments for `pip install` that install judgekit and your system.
        type: string
        required: true
      config:
        description: The config file, or its folder.
        type: string
        default: judgekit.toml
      deterministic-metrics:
        description: The metrics that run when no judge does, separated by spaces. By default, all but the judged ones.
        type: string
        default: ""
      baseline:
        description: The baseline's path in the repository. By default, the config's.
        type: string
        default: ""
      store:
        description: The folder that is cached between runs. By default, the config's store.
        type: string
        default: ""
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
    # A required check goes by name, so every pull request gets the same one, and no push does.
    name: ${{ github.event_name == 'push' && (github.ref_name == github.event.repository.default_branch && 'main' || 'deterministic') || 'judged' }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v7

      - uses: actions/setup-python@v7
        with:
          python-version: ${{ inputs.python-version }}

      - name: Install
        env:
          INSTALL: ${{ inputs.install }}
        run: xargs python -m pip install <<<"$INSTALL"

      - name: Plan
        id: plan
        shell: bash
        env:
          CONFIG: ${{ inputs.config }}
          STORE: ${{ inputs.store }}
        run: judgekit github plan "$CONFIG" --store "$STORE"

      # Ubuntu 24.04 restricts the user namespaces that confine the `python` grader's code.
      - name: Allow the python grader's sandbox
        if: steps.plan.outputs.sandbox == 'true' && runner.os == 'Linux' && runner.environment == 'github-hosted' && !job.container.id
        shell: bash
        run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0

      - uses: actions/cache/restore@v6
        id: cache
        with:
          path: ${{ steps.plan.outputs.store }}
          key: ${{ steps.plan.outputs.key }}
          restore-keys: |
            ${{ steps.plan.outputs.own-cache }}
            ${{ steps.plan.outputs.main-cache }}

      - name: Check
        shell: bash
        env:
          CONFIG: ${{ inputs.config }}
          STORE: ${{ inputs.store }}
          BASELINE: ${{ inputs.baseline }}
          DETERMINISTIC: ${{ inputs.deterministic-metrics }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: >-
          judgekit github check "$CONFIG" --store "$STORE" --baseline "$BASELINE"
          --deterministic-metrics "$DETERMINISTIC"

      # Also after a block or a spent budget, because those calls are already paid for.
      - uses: actions/cache/save@v6
        if: always() && steps.cache.outcome == 'success'
        with:
          path: ${{ steps.plan.outputs.store }}
          key: ${{ steps.plan.outputs.key }}

      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.plan.outcome == 'success' }}
        with:
          name: ${{ steps.plan.outputs.name }}
          path: ${{ steps.plan.outputs.reports }}
          overwrite: true

      - name: Publish the report
        if: ${{ !cancelled() }}
        shell: bash
        env:
          CONFIG: ${{ inputs.config }}
          GH_TOKEN: ${{ github.token }}
        run: judgekit github publish "$CONFIG"
