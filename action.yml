# Check out the repository and install judgekit first: docs/ci.md has an example.
name: judgekit
description: Run `judgekit check` against the base branch's baseline, and comment on the pull request.

inputs:
  config:
    description: The config file, or its folder.
    default: judgekit.toml
  deterministic-metrics:
    description: The metrics that run when no judge does, separated by spaces. By default, all but the judged ones.
    default: ""
  baseline:
    description: The baseline's path in the repository. By default, the config's.
    default: ""
  store:
    description: The folder that is cached between runs. By default, the config's store.
    default: ""

runs:
  using: composite
  steps:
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
