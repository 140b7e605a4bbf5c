# Copy this to .github/workflows/. dslc is not on PyPI, so pin it in requirements.txt by
# its repository: dslc[verify] @ git+URL@COMMIT
name: Rules

on: [push, pull_request]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install -r requirements.txt
      - run: dslc check --github
      - run: dslc fmt --check
      - run: dslc gen --check

  verify:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install -r requirements.txt
      - uses: actions/cache@v4
        with:
          path: ~/.cache/dslc
          key: dslc-${{ matrix.shard }}-${{ github.sha }}
          restore-keys: dslc-${{ matrix.shard }}-
      - run: dslc verify --github --shard ${{ matrix.shard }}/2
