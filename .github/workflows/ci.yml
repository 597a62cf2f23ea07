name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      CLOUDVIGIL_DATA: ${{ github.workspace }}/.data
      # The repository variable names PyTorch's CPU wheels. Without it torch brings CUDA along.
      PIP_EXTRA_INDEX_URL: ${{ vars.TORCH_CPU_INDEX }}
      UV_TORCH_BACKEND: cpu
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: actions/cache@v4
        with:
          path: .data
          key: data-${{ hashFiles('src/cloudvigil/data/checksums/*') }}
      - run: make data
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gate
          path: runs/*.xml
