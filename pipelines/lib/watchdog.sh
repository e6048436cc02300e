# shellcheck shell=bash
# usage: bash watchdog.sh FD
# On SIGTERM, ends every process that a pipeline's script has started. common.sh asks the kernel to send that signal
# when the script ends, even by kill -9.
#
# The watchdog's stdin is a pipe to which nothing is written. The script holds the other end as descriptor FD, and
# its descendants inherit it, so /proc shows who they are. The pipe closes when the last of them ends.
descriptor=$1 script=$PPID

end_descendants() {
    local signal=TERM link pid found
    while :; do
        found=()
        for link in /proc/[0-9]*/fd/"$descriptor"; do
            pid=${link#/proc/} pid=${pid%%/*}
            [[ $pid == "$script" || ! $link -ef /proc/self/fd/0 ]] || found+=("$pid")
        done
        ((${#found[@]})) || exit 0
        kill -s "$signal" "${found[@]}" 2>/dev/null
        sleep 0.05
        signal=KILL
    done
}

trap '' INT HUP
trap end_descendants TERM
read -r
