name: CI
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    strategy:
      matrix:
        include:
          - {machine: ubuntu-24.04, python: "3.11"}
          - {machine: ubuntu-24.04-arm, python: "3.13"}
    runs-on: ${{ matrix.machine }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade test runs earlier releases.
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      # Ubuntu's own Chromium is a snap.
      - name: Install Chromium
        run: |
          make install
          .venv/bin/playwright install --with-deps chromium
          echo "CHROMIUM=$(find ~/.cache/ms-playwright -type f -name chrome)" >> "$GITHUB_ENV"
      - run: .ci/run
