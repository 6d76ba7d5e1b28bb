name: test
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    env:
      # Firefox does not start as root in a home that belongs to someone else.
      HOME: /root
      # torch's CPU build; PyPI's brings several GB of CUDA.
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
      - run: .ci/browsers
      - run: make test
      - run: make docs
