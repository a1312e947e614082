# judgekit's own checks. The workflow that other projects call is judgekit.yml.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: |
            requirements-dev.txt
            judgekit_*/pyproject.toml
      - name: Allow the user namespaces that the code grader confines candidates in
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install actionlint
        run: |
          go install github.com/rhysd/actionlint/cmd/actionlint@latest
          echo "$(go env GOPATH)/bin" >> "$GITHUB_PATH"
      - run: .ci/run
      - uses: actions/upload-artifact@v7
        with:
          name: docs-site
          path: build/site
