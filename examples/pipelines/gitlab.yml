# horus-sync on GitLab CI. It lives at .gitlab-ci.yml, and its settings are at the top of
# .horus/pipeline.sh. Add these variables, masked. All but the last must also be protected, and
# scoped to the environment `horusbi`.
#
#   HORUS_CLIENT_TOKEN    Your HorusBI client token.
#   HISTORY_KEY           A deploy key with write access: its private file, in Base64.
#   SOPS_AGE_KEY          The key of secrets.sops.env, if you have that file.
#   MERGE_REQUEST_TOKEN   An access token with the Developer role and the `api` scope.
#   COMMENT_TOKEN         An access token with the Reporter role and the `api` scope.
#
# Let only the deploy key push to the branch `horus-history`. Add a pipeline schedule on the default
# branch for 00:07 UTC, since an `until` ends at midnight UTC.

.horus-sync:
  # It can build horus-sync. If yours comes from a release, the smaller image `alpine` will do.
  image: rust:1.100-alpine
  before_script:
    - apk add --no-cache curl git jq make musl-dev openssh-client
  cache:
    key:
      files: [.horus/pipeline.sh]
    paths: [.horus-sync/bin]
    when: always
  artifacts:
    paths: [.horus-sync/job/reports]
    when: always

.horus-sync-live:
  extends: .horus-sync
  environment: horusbi
  resource_group: horusbi
  variables:
    AFTER_SCRIPT_IGNORE_ERRORS: "false"
  before_script:
    - apk add --no-cache curl git jq make musl-dev openssh-client
    # The branch's tip, so that a late or repeated run never brings back older access.
    - git fetch --quiet origin "refs/heads/$CI_DEFAULT_BRANCH"
    - git checkout --quiet --detach FETCH_HEAD

# It runs in merge trains too.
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
    # A held or failed report is posted too. A fork's pipeline has no token.
    - code=0; sh .horus/pipeline.sh diff "$base" || code=$?
    - if [ -n "${COMMENT_TOKEN:-}" ]; then sh .horus/pipeline.sh comment "$CI_MERGE_REQUEST_IID"; fi
    - exit "$code"

apply:
  extends: .horus-sync-live
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE != "schedule"
  script:
    - sh .horus/pipeline.sh install
    - sh .horus/pipeline.sh fetch-history
    # With `exec`, cancelling the job stops apply and waits for its report.
    - exec sh .horus/pipeline.sh apply
  # An apply that fails or is cancelled has still written some things.
  after_script:
    - sh .horus/pipeline.sh finish --comment

nightly:
  extends: .horus-sync-live
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE == "schedule"
  script:
    - sh .horus/pipeline.sh install
    - sh .horus/pipeline.sh fetch-history
    - code=0
    - for step in removals snapshot drift propose; do sh .horus/pipeline.sh "$step" || code=$?; done
    - exit "$code"
  after_script:
    - sh .horus/pipeline.sh finish
