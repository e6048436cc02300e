#!/usr/bin/env bash
# usage: PREFIX=DIR [DESTDIR=DIR] install.sh install|uninstall
# Installs or removes chesspipe. An installation keeps a list of its files, so removing or replacing it touches no others.
set -euo pipefail
umask 022
tools=$(dirname "$0")
prefix=${DESTDIR:-}${PREFIX?}
prefix=$(realpath -m -- "${prefix/#\~\//$HOME/}/")
list=libexec/chesspipe/installed

die() { echo "${0##*/}: $*" >&2 && exit 1; }

need_to_write() {
    local folder=$prefix
    until [[ -e $folder ]]; do folder=$(dirname "$folder"); done
    [[ -d $folder && -w $folder ]] || die "cannot write in $folder; use sudo, or give PREFIX=~/.local"
}

# Removes the listed files. The list names each folder after its contents. Shared and non-empty folders are kept.
remove() (
    cd "$prefix"
    mapfile -t paths <$list
    for path in "${paths[@]}"; do
        if [[ $path != */ ]]; then
            rm -f -- "$path"
        elif [[ $path == *chesspipe* && -d $path ]]; then
            rmdir --ignore-fail-on-non-empty -- "$path"
        fi
    done
)

case ${1:-} in
install)
    [[ ! $prefix -ef $tools/.. ]] || die "PREFIX cannot be the source's own folder"
    need_to_write
    stage=$(mktemp -d)
    trap 'rm -rf "$stage"' EXIT
    "$tools/layout.sh" "$stage"
    touch "$stage/$list"
    find "$stage" -mindepth 1 -depth \( -type d -printf '%P/\n' -o -printf '%P\n' \) >"$stage/$list"
    [[ ! -f $prefix/$list ]] || remove
    mkdir -p "$prefix"
    tar -cC "$stage" bin libexec share | tar -xC "$prefix" --no-same-owner --no-overwrite-dir --keep-directory-symlink
    echo "installed $prefix/bin/chesspipe"
    ;;
uninstall)
    [[ -f $prefix/$list ]] || die "make install has put nothing in $prefix; give it the same PREFIX and DESTDIR"
    need_to_write
    remove
    ;;
*) die "the argument must be install or uninstall" ;;
esac
