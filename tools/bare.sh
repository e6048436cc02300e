#!/usr/bin/env bash
# usage: bare.sh TARGET...
# Makes each target in a clone of the last commit, inside a minimal Debian system that has only make and git.
# It needs root. SUITE and MIRROR are passed to debootstrap. The system is deleted afterwards, unless a target fails.
set -euo pipefail
cd "$(dirname "$0")/.."
((EUID == 0)) || { echo "bare: debootstrap and chroot need root" >&2 && exit 1; }

system=$(mktemp -d "${TMPDIR:-/var/tmp}/chesspipe-bare.XXXXXX")
chmod 755 "$system"
trap 'echo "bare: failed; the system is left in $system" >&2' ERR
debootstrap --variant=minbase --include=make,git "${SUITE:-bookworm}" "$system" ${MIRROR:+"$MIRROR"} >/dev/null
git clone -q . "$system/root/chesspipe"

# Copy local CA certificates, which downloads need behind a TLS-intercepting proxy.
local_certificates=/usr/local/share/ca-certificates
[[ ! -d $local_certificates ]] || cp -r --parents $local_certificates "$system"

# The mounts and every process end with the namespace.
for target; do
    # shellcheck disable=SC2016
    unshare --mount --pid --fork --mount-proc="$system/proc" sh -ec '
        mount --rbind /dev "$1/dev" && mount --rbind /sys "$1/sys"
        chroot "$1" env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin make -C /root/chesspipe "$2"' - "$system" "$target"
    echo "bare: make $target passed" >&2
done
rm -rf --one-file-system "$system"
