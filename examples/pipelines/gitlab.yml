# horus-sync on GitLab CI. It lives at .gitlab-ci.yml, and its settings are at the top of
# .horus/pipeline.sh. Add a nightly pipeline schedule on the default branch, and these variables:
#
#   HORUS_CLIENT_TOKEN, RECEIPTS_KEY, SOPS_AGE_KEY
#     Masked, protected, and scoped to the environment `horusbi`.
#   COMMENT_TOKEN
#     Masked. A project access token with the Reporter role and the `api` scope, since a job's own
#     token cannot comment.
#
# Receipts travel in the cache. With runners of your own, use one runner or a distributed cache.

.horus-sync:
  image: alpine:3.22
  before_script:
    - apk add --no-cache curl git jq openssl

.horus-sync-live:
  extends: .horus-sync
  resource_group: horusbi
  cache:
    key: horus-receipts
    paths: [.horus-sync/receipts.enc]
    # An apply that fails has still written some things.
    when: always

review:
  extends: .horus-sync
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  variables:
    GIT_DEPTH: "0"
  script:
    - sh .horus/pipeline.sh install
    # Only a merged results pipeline has the first of these, and there the target is merged in.
    - base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
    # A held or failed report is posted too.
    - code=0; sh .horus/pipeline.sh diff "$base" || code=$?
    # A fork's pipeline has no token, so its report is only in the job's log.
    - if [ -n "${COMMENT_TOKEN:-}" ]; then sh .horus/pipeline.sh comment-gitlab; fi
    - exit "$code"

apply:
  extends: .horus-sync-live
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE != "schedule"
  environment:
    name: horusbi
  script:
    # The branch's tip, so that a late or repeated run never brings back older access.
    - git fetch --quiet origin "refs/heads/$CI_DEFAULT_BRANCH"
    - git checkout --quiet --detach FETCH_HEAD
    - sh .horus/pipeline.sh install
    - sh .horus/pipeline.sh apply
  after_script:
    - sh .horus/pipeline.sh seal-receipts

drift:
  extends: .horus-sync-live
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE == "schedule"
  environment:
    name: horusbi
    action: verify
  cache:
    policy: pull
  script:
    - sh .horus/pipeline.sh install
    - sh .horus/pipeline.sh drift
