# Copy to .github/workflows/fabric.yml, with fabctl-ci as ci/fabctl-ci. docs/gitops.md explains the setup.
#
# Runners, each with fabctl installed:
#   fabctl   any machine that has gh; it needs no adapter
#   fabric   a host on the fabric. Put it in a runner group that only this workflow on main may use
# For several fabrics, set the repository's variable FABRICS:
#   [{"name": "east", "options": "-C mlx5_0"}, {"name": "west", "options": "-C mlx5_1"}]
name: fabric

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  plan:
    if: github.event_name == 'pull_request'
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(vars.FABRICS || '[{"name":""}]') }}
    env:
      FABRIC: ${{ matrix.name }}
      FABRIC_OPTIONS: ${{ matrix.options }}
    runs-on: [self-hosted, fabctl]
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: ci/fabctl-ci plan "$BASE"
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
      - name: Comment on the pull request
        if: ${{ !cancelled() && hashFiles('plan.md') != '' }}
        # With several fabrics, the last comment may be another's.
        run: >
          { test -z "$FABRIC" && gh pr comment "$NUMBER" --edit-last --body-file plan.md; } ||
          gh pr comment "$NUMBER" --body-file plan.md
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}

  apply:
    if: github.event_name == 'push'
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(vars.FABRICS || '[{"name":""}]') }}
    env:
      FABRIC: ${{ matrix.name }}
      FABRIC_OPTIONS: ${{ matrix.options }}
    runs-on: [self-hosted, fabric]
    environment: fabric
    concurrency: fabric-apply${{ matrix.name }}
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: ci/fabctl-ci apply main
        env:
          FABRIC_BEFORE: ${{ github.event.before }}
      - run: ci/fabctl-ci publish

  audit:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(vars.FABRICS || '[{"name":""}]') }}
    env:
      FABRIC: ${{ matrix.name }}
      FABRIC_OPTIONS: ${{ matrix.options }}
    runs-on: [self-hosted, fabric]
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - run: ci/fabctl-ci publish
      - run: ci/fabctl-ci audit
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: audit${{ matrix.name }}
          path: audit.xml
