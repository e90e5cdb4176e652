name: Tests

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      CHROMIUM: /usr/bin/google-chrome
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - run: sudo apt-get update -qq && sudo apt-get install -y -qq --no-install-recommends texlive-latex-base
      - run: make install
      - id: data
        uses: actions/cache@v5
        with:
          path: ${{ runner.temp }}/real-data
          key: real-data-${{ hashFiles('tasks/**/*.yaml', 'tasks/*.sha256', 'tests/real_data.*') }}
      - name: Download the real data
        if: steps.data.outputs.cache-hit != 'true'
        run: .venv/bin/python -m tests.real_data "$RUNNER_TEMP/real-data"
      - run: HARNESS_DATA_MIRROR="$RUNNER_TEMP/real-data" make test
      - run: make check-wheel
