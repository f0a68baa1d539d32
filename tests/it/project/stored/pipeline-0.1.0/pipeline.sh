#!/bin/sh
# The steps of the horus-sync pipeline, for GitHub Actions and GitLab CI alike. It lives at
# .horus/pipeline.sh, runs from the top of the repository, and needs curl, git, jq and openssl.
set -eu

# Where horus-sync's releases are: the binary is at $HORUS_SYNC_RELEASES_URL/vVERSION/ASSET.
# On GitHub that is https://github.com/OWNER/REPOSITORY/releases/download.
HORUS_SYNC_RELEASES_URL=
HORUS_SYNC_VERSION=0.1.0
HORUS_SYNC_ASSET=horus-sync-x86_64-unknown-linux-musl
# The asset's line in the release's SHA256SUMS. Kept here, it also catches a replaced release.
HORUS_SYNC_SHA256=

# The folder that holds horus.yaml.
MANIFESTS=.

# HORUS_SECRET_NAME=value lines, encrypted with SOPS. Without this file, secrets come from the
# job's environment and SOPS is not downloaded.
SECRETS=secrets.sops.env
SOPS_URL=https://github.com/getsops/sops/releases/download/v3.13.1/sops-v3.13.1.linux.amd64
# That file's line in the checksums of SOPS's release.
SOPS_SHA256=

work=.horus-sync/job
report=$work/report.md
receipts=$work/receipts.json
# The one file that goes into the host's cache.
sealed=.horus-sync/receipts.enc

fail() {
  echo "$0: $1" >&2
  exit 1
}

# download NAME URL SHA256
download() {
  curl --fail --silent --show-error --location --retry 3 --output "$work/$1" "$2"
  echo "$3  $work/$1" | sha256sum -c >/dev/null || fail "$2 does not have the pinned checksum"
  chmod +x "$work/$1"
}

install() {
  # Nothing that a commit puts here may pass for a binary or for receipts.
  rm -rf "$work"
  mkdir -p "$work"
  [ -n "$HORUS_SYNC_RELEASES_URL" ] || fail "set HORUS_SYNC_RELEASES_URL at the top of this file"
  [ -n "$HORUS_SYNC_SHA256" ] || fail "set HORUS_SYNC_SHA256 at the top of this file"
  download horus-sync "$HORUS_SYNC_RELEASES_URL/v$HORUS_SYNC_VERSION/$HORUS_SYNC_ASSET" "$HORUS_SYNC_SHA256"
}

# Runs a command that prints Markdown, shows that, and keeps the command's exit code.
reporting() {
  code=0
  "$@" >"$report" || code=$?
  tee -a "${GITHUB_STEP_SUMMARY:-/dev/null}" <"$report"
  return "$code"
}

api() {
  curl --fail --silent --show-error --header "Authorization: Bearer $COMMENT_TOKEN" \
    --header "Content-Type: application/json" "$@"
}

# comment AUTHOR LIST_URL EDIT_METHOD EDIT_URL
# The author counts as well as the marker, for anyone can quote the marker.
comment() {
  [ -s "$report" ] || fail "there is no report to post"
  page=0 id=
  while [ -z "$id" ]; do
    page=$((page + 1))
    api --output "$work/page.json" "$2?per_page=100&page=$page"
    [ "$(jq length "$work/page.json")" -gt 0 ] || break
    id=$(jq --arg author "$1" 'first(.[]
      | select((.user.login // .author.username) == $author)
      | select(.body | contains("<!-- horus-sync -->")) | .id)' "$work/page.json")
  done
  jq --raw-input --slurp '{body: .}' "$report" >"$work/comment.json"
  if [ -n "$id" ]; then set -- "$3" "$4/$id"; else set -- POST "$2"; fi
  api --request "$1" --data-binary "@$work/comment.json" --output /dev/null "$2"
}

# Receipts say who may see what, and a pull request's job can read the default branch's cache.
cipher() {
  openssl enc -aes-256-cbc -pbkdf2 -pass env:RECEIPTS_KEY "$@"
}

open_receipts() {
  [ -n "${RECEIPTS_KEY:-}" ] || fail "set the secret RECEIPTS_KEY, to the output of: openssl rand -hex 32"
  if [ -f "$sealed" ] && ! cipher -d -in "$sealed" -out "$receipts"; then
    echo "$0: the receipts do not open with RECEIPTS_KEY; going on without them" >&2
    rm -f "$receipts"
  fi
}

case "${1:-}" in
install)
  install
  ;;
diff)
  reporting "$work/horus-sync" diff "$MANIFESTS" --base "$2" --format markdown
  ;;
comment-github)
  issues=$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues
  comment 'github-actions[bot]' "$issues/$2/comments" PATCH "$issues/comments"
  ;;
comment-gitlab)
  notes=$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes
  me=$(api "$CI_API_V4_URL/user")
  comment "$(printf %s "$me" | jq --raw-output .username)" "$notes" PUT "$notes"
  ;;
apply)
  open_receipts
  apply="$work/horus-sync apply '$MANIFESTS' --yes --receipts $receipts --format markdown"
  if [ -f "$SECRETS" ]; then
    [ -n "$SOPS_SHA256" ] || fail "set SOPS_SHA256 at the top of this file"
    download sops "$SOPS_URL" "$SOPS_SHA256"
    reporting "$work/sops" exec-env "$SECRETS" "$apply"
  else
    reporting sh -c "$apply"
  fi
  ;;
seal-receipts)
  [ ! -f "$receipts" ] || cipher -in "$receipts" -out "$sealed"
  ;;
drift)
  open_receipts
  reporting "$work/horus-sync" plan "$MANIFESTS" --detailed-exitcode --receipts "$receipts" --format markdown
  ;;
*)
  fail "give one of: install, diff BASE, comment-github NUMBER, comment-gitlab, apply, seal-receipts, drift"
  ;;
esac
