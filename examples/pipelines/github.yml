# horus-sync on GitHub Actions. It lives at .github/workflows/horus-sync.yml, and its settings are
# at the top of .horus/pipeline.sh. If your default branch is not `main`, change it below.
#
# Create the environment `horusbi`, limit it to that branch, and keep these secrets there. A
# repository secret would be within reach of any branch.
#
#   HORUS_CLIENT_TOKEN   Your HorusBI client token.
#   HISTORY_KEY          A deploy key with write access: its private file, in Base64.
#   SOPS_AGE_KEY         The key of secrets.sops.env, if you have that file.
#
# Let only deploy keys push to the branch `horus-history`, and let Actions create pull requests.
name: horus-sync

on:
  pull_request:
  merge_group:
  push:
    branches: [main]
  workflow_dispatch:
  schedule:
    # An `until` ends at midnight UTC.
    - cron: "7 0 * * *"

permissions: {}

# A group keeps only one run waiting. Merges have their own group here, so that they and the
# nightly run never take each other's place in the group that their jobs share.
concurrency:
  group: horus-sync-${{ github.event.schedule && 'nightly' || github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  review:
    if: github.event_name == 'pull_request' || github.event_name == 'merge_group'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
        with:
          # A merge queue can put many commits on top of its base.
          fetch-depth: 200
          persist-credentials: false
      - uses: actions/cache/restore@v6
        id: cache
        with:
          path: .horus-sync/bin
          key: horus-sync-${{ hashFiles('.horus/pipeline.sh') }}
      - run: sh .horus/pipeline.sh install
      - uses: actions/cache/save@v6
        if: steps.cache.outputs.cache-hit != 'true'
        with:
          path: .horus-sync/bin
          key: ${{ steps.cache.outputs.cache-primary-key }}
      - name: Work out who will see what
        run: sh .horus/pipeline.sh diff "$BASE"
        env:
          # A pull request is checked out merged into its target, which is the first parent.
          BASE: ${{ github.event.merge_group.base_sha || 'HEAD^1' }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: review
          path: .horus-sync/job/reports
          include-hidden-files: true
          overwrite: true
      # A held or failed report is posted too. A fork's token cannot comment.
      - name: Post the report
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        run: sh .horus/pipeline.sh comment "$NUMBER"
        env:
          COMMENT_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}

  apply:
    if: github.event_name == 'push' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    environment: horusbi
    permissions:
      contents: read
      pull-requests: write
    concurrency: horus-sync-live
    steps:
      # The branch's tip, so that a late or repeated run never brings back older access.
      - uses: actions/checkout@v7
        with:
          ref: main
          persist-credentials: false
      - uses: actions/cache/restore@v6
        id: cache
        with:
          path: .horus-sync/bin
          key: horus-sync-${{ hashFiles('.horus/pipeline.sh') }}
      - run: sh .horus/pipeline.sh install
      - uses: actions/cache/save@v6
        if: steps.cache.outputs.cache-hit != 'true'
        with:
          path: .horus-sync/bin
          key: ${{ steps.cache.outputs.cache-primary-key }}
      - run: sh .horus/pipeline.sh fetch-history
        env:
          HISTORY_KEY: ${{ secrets.HISTORY_KEY }}
      # Cancelling signals only the step's first process, so `exec` must stay.
      - name: Apply
        run: exec sh .horus/pipeline.sh apply
        env:
          HORUS_CLIENT_TOKEN: ${{ secrets.HORUS_CLIENT_TOKEN }}
          SOPS_AGE_KEY: ${{ secrets.SOPS_AGE_KEY }}
      # An apply that fails or is cancelled has still written some things.
      - name: Save the history, and post the result
        if: always()
        run: sh .horus/pipeline.sh finish --comment
        env:
          HISTORY_KEY: ${{ secrets.HISTORY_KEY }}
          COMMENT_TOKEN: ${{ github.token }}

  nightly:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-24.04
    environment: horusbi
    permissions:
      contents: read
      pull-requests: write
    concurrency: horus-sync-live
    steps:
      # The branch's tip, so that a late or repeated run never brings back older access.
      - uses: actions/checkout@v7
        with:
          ref: main
          persist-credentials: false
      - uses: actions/cache/restore@v6
        id: cache
        with:
          path: .horus-sync/bin
          key: horus-sync-${{ hashFiles('.horus/pipeline.sh') }}
      - run: sh .horus/pipeline.sh install
      - uses: actions/cache/save@v6
        if: steps.cache.outputs.cache-hit != 'true'
        with:
          path: .horus-sync/bin
          key: ${{ steps.cache.outputs.cache-primary-key }}
      - run: sh .horus/pipeline.sh fetch-history
        env:
          HISTORY_KEY: ${{ secrets.HISTORY_KEY }}
      - name: Remove the people who have left
        run: exec sh .horus/pipeline.sh removals
        env:
          HORUS_CLIENT_TOKEN: ${{ secrets.HORUS_CLIENT_TOKEN }}
      - name: Record what changed
        if: ${{ !cancelled() }}
        run: exec sh .horus/pipeline.sh snapshot
        env:
          HORUS_CLIENT_TOKEN: ${{ secrets.HORUS_CLIENT_TOKEN }}
      - name: Fail if HorusBI differs from the manifests
        if: ${{ !cancelled() }}
        run: sh .horus/pipeline.sh drift
        env:
          HORUS_CLIENT_TOKEN: ${{ secrets.HORUS_CLIENT_TOKEN }}
      - name: Propose the console's edits in a pull request
        if: ${{ !cancelled() }}
        run: sh .horus/pipeline.sh propose
        env:
          HORUS_CLIENT_TOKEN: ${{ secrets.HORUS_CLIENT_TOKEN }}
          HISTORY_KEY: ${{ secrets.HISTORY_KEY }}
          COMMENT_TOKEN: ${{ github.token }}
      - name: Save the history
        if: always()
        run: sh .horus/pipeline.sh finish
        env:
          HISTORY_KEY: ${{ secrets.HISTORY_KEY }}
