#!/usr/bin/env bash
# The test of git over SSH starts sshd. As root, sshd refuses to start without an account and empty
# folders to drop its privileges into. Other users need none of this, and nothing is changed for them.
set -euo pipefail
[ "$(id -u)" = 0 ] || exit 0

if ! id sshd >/dev/null 2>&1; then
  echo "tests: adding the system account sshd, which sshd needs when root starts it" >&2
  useradd --system --no-create-home --shell /usr/sbin/nologin sshd
fi
# Debian's build wants the first, and conda-forge's the second.
mkdir -p /run/sshd /var/empty
