#!/bin/sh
# The steps of the horus-sync pipeline, for GitHub Actions and GitLab CI alike. It lives at
# .horus/pipeline.sh, runs from the top of the repository, and needs curl, git, jq and ssh.
set -eu

# Say where horus-sync comes from: set one of these two addresses.
#
# A release. On GitHub the address is https://github.com/OWNER/REPOSITORY/releases/download.
HORUS_SYNC_RELEASES_URL=
# Or its Git repository. The first job builds it, and later jobs take it from the host's cache.
HORUS_SYNC_GIT_URL=

# The folder that holds horus.yaml.
MANIFESTS=.

# The other settings can stay as they are.

HORUS_SYNC_VERSION=0.2.0
HORUS_SYNC_ASSET=horus-sync-x86_64-unknown-linux-musl
# Left empty, the checksum is read from the release. Written here, it also catches a replaced release.
HORUS_SYNC_SHA256=
# A tag or a commit. A branch would be built only once.
HORUS_SYNC_GIT_REVISION=v$HORUS_SYNC_VERSION
RUST_VERSION=1.100

# HORUS_SECRET_NAME=value lines, encrypted with SOPS. Without this file, secrets come from the
# job's environment and SOPS is not downloaded.
SECRETS=secrets.sops.env
SOPS_URL=https://github.com/getsops/sops/releases/download/v3.13.1/sops-v3.13.1.linux.amd64
SOPS_SHA256=620a9d7e3352ababeca6908cea24a6e8b14ce89a448ddbd3f94f1ef3398f470a

# This repository's SSH address. Left empty, it is worked out from the address of the clone.
SSH_URL=
# Add your own server's line from ssh-keyscan. A server that is not listed is trusted unchecked.
KNOWN_HOSTS='
github.com ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl
gitlab.com ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAfuCHKVTjquxvt6CM6tdG4SLp1Btn/nOeHHE5UOzRdf
'

history_branch=horus-history
pull_branch=horus-pull

work=.horus-sync/job
# The host keeps this folder as an artifact.
reports=$work/reports
# A clone of the history branch. The history is the folder beside the receipts.
state=$work/state
receipts=$state/receipts.json
# The host caches the folder that holds it. A release is downloaded and checked each time.
binary=.horus-sync/bin/$(echo "$HORUS_SYNC_GIT_REVISION" | sha256sum | cut -c 1-16)

fail() {
  echo "$0: $1" >&2
  exit 1
}

# Notes something that does not stop the job. `finish` reports it, and fails.
problem() {
  echo "$0: $1" >&2
  printf '❌ **%s**\n\n' "$1" >>"$work/problems.md"
}

show() {
  tee -a "${GITHUB_STEP_SUMMARY:-/dev/null}" <"$1"
}

# --- Programs

get() {
  curl --fail --silent --show-error --location --retry 3 "$@"
}

# download URL SHA256 FILE
download() {
  get --output "$work/download" "$1" || return
  if [ "$(sha256sum <"$work/download" | cut -c 1-64)" != "$2" ]; then
    echo "$0: $1 does not have the expected checksum" >&2
    return 1
  fi
  chmod +x "$work/download" && mv "$work/download" "$3"
}

install() {
  # Nothing that a commit puts there may pass for a binary or for the history.
  [ -z "$(git ls-files .horus-sync)" ] || fail "take .horus-sync out of Git: git rm -r --cached .horus-sync"
  rm -rf "$work"
  mkdir -p "$reports" .horus-sync/bin
  echo '*' >.horus-sync/.gitignore
  if [ -n "$HORUS_SYNC_RELEASES_URL" ]; then
    release=$HORUS_SYNC_RELEASES_URL/v$HORUS_SYNC_VERSION
    sum=${HORUS_SYNC_SHA256:-$(get "$release/SHA256SUMS" | grep " $HORUS_SYNC_ASSET\$" | cut -c 1-64)}
    download "$release/$HORUS_SYNC_ASSET" "$sum" "$binary"
  elif [ -x "$binary" ]; then
    echo "horus-sync comes from the cache."
  elif [ -n "$HORUS_SYNC_GIT_URL" ]; then
    rustup run --install "$RUST_VERSION" cargo install --locked --root "$work" \
      --git "$HORUS_SYNC_GIT_URL" --rev "$HORUS_SYNC_GIT_REVISION" horus-sync
    mv "$work/bin/horus-sync" "$binary"
  else
    fail "set HORUS_SYNC_RELEASES_URL or HORUS_SYNC_GIT_URL at the top of this file"
  fi
}

# --- The host's API. GitHub's pull requests and GitLab's merge requests are both "requests" here.

# on_host GITHUB GITLAB
on_host() {
  if [ -n "${GITHUB_API_URL:-}" ]; then echo "$1"; else echo "$2"; fi
}

project=$(on_host "${GITHUB_API_URL:-}/repos/${GITHUB_REPOSITORY:-}" \
  "${CI_API_V4_URL:-}/projects/${CI_MERGE_REQUEST_PROJECT_ID:-${CI_PROJECT_ID:-}}")
requests=$project/$(on_host pulls merge_requests)
edit=$(on_host PATCH PUT)
token=${MERGE_REQUEST_TOKEN:-${COMMENT_TOKEN:-}}

api() {
  curl --fail --silent --show-error --header "Authorization: Bearer $token" \
    --header "Content-Type: application/json" "$@"
}

# send METHOD URL FILE FILTER: the jq filter makes the request's body from the file's text.
send() {
  jq --raw-input --slurp "$4" "$3" >"$work/body.json"
  api --request "$1" --data-binary "@$work/body.json" --output /dev/null "$2"
}

comments_of() {
  on_host "$project/issues/$1/comments" "$requests/$1/notes"
}

# Posts the review, or edits it in place. The author counts too, since anyone can quote the marker.
comment() {
  [ -s "$reports/review.md" ] || fail "there is no report to post"
  author='github-actions[bot]' page=0 id=
  [ -n "${GITHUB_API_URL:-}" ] || author=$(api "$CI_API_V4_URL/user" | jq --raw-output .username)
  while [ -z "$id" ]; do
    page=$((page + 1))
    api --output "$work/page.json" "$(comments_of "$1")?per_page=100&page=$page"
    [ "$(jq length "$work/page.json")" -gt 0 ] || break
    id=$(jq --arg author "$author" 'first(.[]
      | select((.user.login // .author.username) == $author)
      | select(.body | contains("<!-- horus-sync -->")) | .id)' "$work/page.json")
  done
  if [ -n "$id" ]; then
    send "$edit" "$(on_host "$project/issues/comments" "$requests/$1/notes")/$id" "$reports/review.md" '{body: .}'
  else
    send POST "$(comments_of "$1")" "$reports/review.md" '{body: .}'
  fi
}

# Posts a file on each request that this push merged. A merge queue can merge several at once.
tell_merged() {
  commits=${GITHUB_SHA:-$CI_COMMIT_SHA}
  [ -z "${GITHUB_EVENT_PATH:-}" ] || commits="$commits $(jq --raw-output '(.commits // [])[-50:][].id' "$GITHUB_EVENT_PATH")"
  for commit in $commits; do
    api "$(on_host "$project/commits/$commit/pulls" "$project/repository/commits/$commit/merge_requests")"
  done >"$work/merged.json"
  for number in $(jq --slurp 'add | map(select(.merged_at) | .number // .iid) | unique[]' "$work/merged.json"); do
    send POST "$(comments_of "$number")" "$1" '{body: sub("<!-- horus-sync -->"; "")}'
  done
}

# --- Branches, which only the deploy key in HISTORY_KEY can push to

use_key() {
  trap 'rm -f "$work/key"' EXIT
  (umask 077 && printf %s "${HISTORY_KEY:-}" | base64 -d >"$work/key") || problem "HISTORY_KEY is not in Base64."
  echo "$KNOWN_HOSTS" >"$work/known_hosts"
  remote=${SSH_URL:-$(git remote get-url origin | sed -E 's|^https?://([^/]*@)?([^/:]+)(:[0-9]+)?/|ssh://git@\2/|')}
  export GIT_SSH_COMMAND="ssh -i '$PWD/$work/key' -o IdentitiesOnly=yes -o BatchMode=yes \
    -o UserKnownHostsFile='$PWD/$work/known_hosts' -o StrictHostKeyChecking=accept-new"
  export GIT_AUTHOR_NAME=horus-sync GIT_AUTHOR_EMAIL=horus-sync@localhost
  export GIT_COMMITTER_NAME=horus-sync GIT_COMMITTER_EMAIL=horus-sync@localhost
}

# Clones the history branch, or starts it if the host says that there is none.
clone_history() {
  found=0
  git ls-remote --exit-code "$remote" "refs/heads/$history_branch" >/dev/null || found=$?
  case $found in
  0) git clone --quiet --depth 1 --branch "$history_branch" "$remote" "$state" ;;
  2) git init --quiet --initial-branch "$history_branch" "$state" &&
    git -C "$state" commit --quiet --allow-empty --message "Start the history [skip ci]" ;;
  *) false ;;
  esac || return
  # Where two pushes meet, the history keeps the lines of both, and the later receipts win whole.
  mkdir -p "$state/.git/info"
  printf '%s\n' '*.jsonl merge=union' 'receipts.json merge=binary' >"$state/.git/info/attributes"
  echo '*.lock' >"$state/.git/info/exclude"
  # Even with nothing to send, this fails for a key that cannot write.
  push_history
}

has_history() {
  [ -e "$work/has-history" ]
}

push_history() {
  for pause in 1 2 3 4; do
    git -C "$state" push --quiet "$remote" "HEAD:refs/heads/$history_branch" && return
    sleep "$pause"
    git -C "$state" pull --quiet --rebase --strategy-option theirs "$remote" "$history_branch" || :
    # A rebase that stopped half-way has left this job's commit out of HEAD.
    git -C "$state" symbolic-ref --quiet HEAD >/dev/null || return
  done
  return 1
}

save_history() {
  git -C "$state" add --all || return
  git -C "$state" diff --cached --quiet && return
  git -C "$state" commit --quiet --message "Record a run on $(git rev-parse HEAD) [skip ci]" && push_history
}

# Keeps one request open with what `catalogue` and `pull` have changed, or could not pull.
propose() {
  code=0
  "$binary" catalogue "$MANIFESTS" --receipts "$receipts" || code=$?
  "$binary" pull "$MANIFESTS" --skip-held --receipts "$receipts" --format markdown >"$reports/pull.md" || code=$?
  show "$reports/pull.md"
  use_key
  base=${GITHUB_REF_NAME:-$CI_DEFAULT_BRANCH} title="Take in what changed in HorusBI"
  api --output "$work/open.json" "$requests?$(on_host \
    "state=open&head=${GITHUB_REPOSITORY_OWNER:-}:$pull_branch" "state=opened&source_branch=$pull_branch")"
  # On GitLab, a fork may have a branch of the same name.
  number=$(jq 'first(.[] | select(.source_project_id == .target_project_id) | .number // .iid)' "$work/open.json")

  git add --all -- "$MANIFESTS"
  if git diff --cached --quiet && ! grep -q '<!-- horus-sync: held -->' "$reports/pull.md"; then
    # Both hosts close a request whose branch is deleted.
    [ -z "$number" ] || [ "$code" != 0 ] || git push --quiet "$remote" ":refs/heads/$pull_branch"
    return "$code"
  fi
  tree=$(git write-tree) text=$(on_host body description)
  push_request() {
    git push --quiet --force "$remote" "$(git commit-tree "$tree" -p HEAD -m "$title" "$@"):refs/heads/$pull_branch"
  }
  if [ -z "$number" ]; then
    push_request -m "The next push starts the review."
    send POST "$requests" "$reports/pull.md" "{title: \"$title\", $text: .,
      $(on_host head source_branch): \"$pull_branch\", $(on_host base target_branch): \"$base\"}"
    # GitHub runs no check for a request that a job's token opens, and does for a deploy key's push.
    push_request
  else
    send "$edit" "$requests/$number" "$reports/pull.md" "{$text: .}"
    git fetch --quiet --depth 1 "$remote" "refs/heads/$pull_branch"
    # Pushing the same files again would dismiss the approvals.
    [ "$(git rev-parse 'FETCH_HEAD^{tree}')" = "$tree" ] || push_request
  fi
  return "$code"
}

# --- The steps. One that writes to HorusBI ends in `exec`, so that cancelling the job stops it.

case "${1:-}" in
install)
  install
  ;;
diff)
  # A comment has a size limit, and this file has everything.
  env -u GITHUB_ACTIONS "$binary" diff "$MANIFESTS" --base "$2" >"$reports/review.txt" 2>&1 || :
  code=0
  "$binary" diff "$MANIFESTS" --base "$2" --format markdown >"$reports/review.md" || code=$?
  show "$reports/review.md"
  exit "$code"
  ;;
comment)
  comment "$2"
  ;;
fetch-history)
  use_key
  if clone_history; then
    touch "$work/has-history"
  else
    problem "The branch $history_branch cannot be fetched or pushed to, so this job only removes people. Check HISTORY_KEY, then run the job again."
  fi
  ;;
apply)
  # With no history, apply could give back what someone took away in the console.
  has_history || exec sh "$0" removals
  export MANIFESTS
  apply="exec $binary apply \"\$MANIFESTS\" --yes --pass-held-edits --receipts $receipts --format markdown >$reports/apply.md"
  if [ -f "$SECRETS" ]; then
    if download "$SOPS_URL" "$SOPS_SHA256" "$work/sops" && "$work/sops" exec-env "$SECRETS" true; then
      exec "$work/sops" exec-env --same-process "$SECRETS" "$apply"
    fi
    problem "$SECRETS cannot be decrypted, so nothing that needs a secret is sent. Check SOPS_AGE_KEY."
  fi
  exec sh -c "$apply"
  ;;
removals)
  exec "$binary" apply "$MANIFESTS" --removals-only --yes --receipts "$receipts" --format markdown >"$reports/apply.md"
  ;;
snapshot)
  if has_history; then exec "$binary" snapshot "$MANIFESTS" --receipts "$receipts"; fi
  ;;
drift)
  code=0
  "$binary" plan "$MANIFESTS" --detailed-exitcode --receipts "$receipts" --format markdown >"$reports/drift.md" || code=$?
  show "$reports/drift.md"
  exit "$code"
  ;;
propose)
  # With no history, pull would also take back the changes that are not applied yet.
  if has_history; then propose; fi
  ;;
finish)
  mkdir -p "$reports"
  use_key
  if has_history && ! save_history; then
    problem "The history of this run could not be pushed to $history_branch. Check the branch's protection."
  fi
  [ -s "$reports/apply.md" ] || problem "apply left no report: it did not start, or was killed. Read the job's log, then run it again."
  cat "$work/problems.md" "$reports/apply.md" >"$work/result.md" 2>/dev/null || :
  show "$work/result.md"
  [ "${2:-}" != --comment ] || tell_merged "$work/result.md"
  [ ! -e "$work/problems.md" ]
  ;;
*)
  fail "give one of: install, diff BASE, comment NUMBER, fetch-history, apply, removals, snapshot, drift, propose, finish [--comment]"
  ;;
esac
