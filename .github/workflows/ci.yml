name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      # As root, since the tests of a full disk make mount namespaces, which Ubuntu denies to others.
      - run: sudo --preserve-env env "PATH=$PATH" .ci/run
