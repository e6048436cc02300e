# shellcheck shell=bash
# usage: bash watchdog.sh FD    Ends all that a pipeline's script has started, when it gets SIGTERM.
# common.sh has the kernel send that as the script ends, even by kill -9. The script's descendants are the processes
# whose descriptor FD is the pipe that is our stdin: nothing is written to it, and it closes when the last one ends.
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
