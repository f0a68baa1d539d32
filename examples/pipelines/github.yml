# horus-sync on GitHub Actions. It lives at .github/workflows/horus-sync.yml, and its settings are
# at the top of .horus/pipeline.sh.
#
# Create the environment `horusbi`, limit it to the branch `main`, and keep the secrets there:
# HORUS_CLIENT_TOKEN, RECEIPTS_KEY and SOPS_AGE_KEY. A repository secret would be within reach of
# any branch. If your default branch is not `main`, change it below, in both places.
name: horus-sync

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 6 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  review:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
      pull-requests: write
    concurrency:
      group: horus-sync-review-${{ github.event.pull_request.number }}
      cancel-in-progress: true
    steps:
      # This is the pull request merged into its target, which is therefore the first parent.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false
      - run: sh .horus/pipeline.sh install
      - name: Work out who will see what
        run: sh .horus/pipeline.sh diff HEAD^1
      # A held or failed report is posted too. A fork's token cannot comment, so its report is
      # only in the job's summary.
      - name: Post the report
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        run: sh .horus/pipeline.sh comment-github "$NUMBER"
        env:
          COMMENT_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}

  apply:
    if: github.event_name == 'push' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    environment: horusbi
    concurrency:
      group: horus-sync-apply
      cancel-in-progress: false
    steps:
      # The branch's tip, so that a late or repeated run never brings back older access.
      - uses: actions/checkout@v5
        with:
          ref: main
          persist-credentials: false
      - run: sh .horus/pipeline.sh install
      - uses: actions/cache/restore@v5
        with:
          path: .horus-sync/receipts.enc
          key: horus-receipts-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: horus-receipts-
      - name: Apply
        run: sh .horus/pipeline.sh apply
        env:
          HORUS_CLIENT_TOKEN: ${{ secrets.HORUS_CLIENT_TOKEN }}
          RECEIPTS_KEY: ${{ secrets.RECEIPTS_KEY }}
          SOPS_AGE_KEY: ${{ secrets.SOPS_AGE_KEY }}
      # An apply that fails has still written some things.
      - name: Encrypt the receipts
        if: always()
        run: sh .horus/pipeline.sh seal-receipts
        env:
          RECEIPTS_KEY: ${{ secrets.RECEIPTS_KEY }}
      - uses: actions/cache/save@v5
        if: always()
        with:
          path: .horus-sync/receipts.enc
          key: horus-receipts-${{ github.run_id }}-${{ github.run_attempt }}

  drift:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-24.04
    environment: horusbi
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: sh .horus/pipeline.sh install
      # This also keeps the cache, which GitHub drops after a week unread.
      - uses: actions/cache/restore@v5
        with:
          path: .horus-sync/receipts.enc
          key: horus-receipts-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: horus-receipts-
      - name: Fail if HorusBI differs from the manifests
        run: sh .horus/pipeline.sh drift
        env:
          HORUS_CLIENT_TOKEN: ${{ secrets.HORUS_CLIENT_TOKEN }}
          RECEIPTS_KEY: ${{ secrets.RECEIPTS_KEY }}
