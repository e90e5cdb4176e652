name: Prompts
on:
  pull_request:
  push:
    branches: [main] # Fills the cache that pull requests start from.

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/clinical-harness@COMMIT
        with:
          arguments: --early-stop --budget 5
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
