#!/usr/bin/env bash
# Builds the latest release from git history, and tests the upgrade from it.
set -euo pipefail
cd "$(dirname "$0")/.."
release=7ece92e
folder=$PWD/.local/releases/$release
program=$folder/manifest-bundle-controller

if [ ! -x "$program" ]; then
  git cat-file -e "$release^{commit}" 2>/dev/null || {
    echo "The commit $release is not in this clone; run: git fetch --unshallow" >&2
    exit 1
  }
  mkdir -p "$folder/source"
  git archive "$release" | tar -x -C "$folder/source"
  cargo build --locked --manifest-path "$folder/source/Cargo.toml" --target-dir "$folder/target" \
    --bin manifest-bundle-controller
  mv "$folder/target/debug/manifest-bundle-controller" "$program"
  rm -rf "$folder/source" "$folder/target"
fi
BUNDLE_RELEASED=$program cargo test --locked --test cluster upgrade:: -- --include-ignored
