#!/usr/bin/env bash
# usage: spread.sh OPTION... sf-label|gen-move|score-sf|elo-play [ARGUMENT...]
# Run the program in chunks on many hosts, and join their records in order. A rerun resumes.
#   --sshlogin HOSTS       as for GNU parallel; : is this machine
#   --sshloginfile FILE    the same, a host a line
#   --input FILE           the records, plain or zstd; elo-play has none
#   --out FILE             compressed if it ends in .zst; FILE.spread/ holds the work so far
#   --chunk N              records in a chunk (default 10000), or games (32)
#   --bin DIR              where the other hosts have the programs (default: as here)
# shellcheck disable=SC2016 # for other shells, awk and jq
source "$(dirname "$0")/lib/common.sh"
export PARALLEL_SHELL=bash
export PARALLEL_SSH=${PARALLEL_SSH:-ssh -o BatchMode=yes -o ConnectTimeout=30 -o ServerAliveInterval=30}

usage() { echo "${0##*/}: $* (see --help)" >&2 && exit 2; }
stamp() { stat -c '%s %Y' "$1"; }
login() { sed -n "$1p" "$now/hosts"; }

# relay HOST [FIRST]: the program's messages. A chunk's line numbers become those of the input.
relay() {
    local line name
    name=$(login "$1")
    while IFS= read -r line; do
        [[ ! $line =~ ^($program:\ )stdin:([0-9]+)(.*) ]] ||
            line=${BASH_REMATCH[1]}$input:$((BASH_REMATCH[2] + $2 - 1))${BASH_REMATCH[3]}
        echo "[$name] $line" >&2
    done
}

# on HOST FILE [ARGUMENT...]: runs the program there on that file; both it and the output are compressed.
# The script travels in a variable, so that neither parallel nor a login shell expands any of it.
on() {
    local host folder=$remote_bin more=("${@:3}")
    host=$(login "$1")
    [[ $host != : ]] || folder=$bin
    SPREAD="set -o pipefail; cd; bin=\$(realpath -m -- ${folder@Q}); cd ${PWD@Q} 2>/dev/null
        zstd -dc | \"\$bin\"/$program ${more[*]@Q} $arguments | zstd -c" \
        parallel --plain --ungroup --jobs 1 --sshlogin "$host" --env SPREAD \
        --pipepart --block 1T --arg-file "$2" 'eval "$SPREAD"' 8>&- 9>&-
}

# probe HOST: leaves in HOST.fit what shapes its records, from the manifest of a run with nothing to do.
probe() {
    local idle=() facts
    [[ -n $input ]] || idle=(--shard 1/1000000000)
    facts=$(on "$1" "$now/nothing" "${idle[@]}" --manifest /dev/stdout 2>"$now/$1.log" | zstd -dc 2>/dev/null | jq -ce 'select(.manifest_version) |
        {engine: .engine.id, player: .player.id, opponents: [.opponents[]?.player.id], openings: .openings_id, config_sha256,
         batch_size: .options."batch-size", games: .options.games, unfit: (.files + [.options | .limit, .journal, .pgn | values])}')
    if [[ -n $facts && $facts == "${reference:-$facts}" ]]; then
        echo "$facts" >"$now/$1.fit"
    else
        [[ -z $facts ]] || echo "it has $facts, not $reference" >"$now/$1.log"
        echo "left out of this run" | cat "$now/$1.log" - | relay "$1"
        touch "$now/$1.down"
        return 1
    fi
}

# attempt CHUNK HOST: waits for the host to be free. Its status is 1 if the chunk failed, and 2 if the host is down.
attempt() (
    flock 8
    [[ ! -e $now/$2.down ]] && { [[ -e $now/$2.fit ]] || probe "$2"; } || exit 2
    task=("$work/in/$1.zst")
    [[ -n $input ]] || task=("$now/nothing" --shard "$1/$chunks")
    if { on "$2" "${task[@]}" >"$now/$2.part"; } 2>&1 | relay "$2" "$1" && zstd -qt "$now/$2.part"; then
        sync "$now/$2.part" && mv "$now/$2.part" "$work/out/$1.zst"
    else
        echo "chunk $1 failed" | relay "$2"
        rm "$now/$2.fit"
        exit 1
    fi
) 8>"$now/$2.lock"

# chunk CHUNK SLOT: three tries, on the slot's own host and then on others. With parallel's own --retries, a dead
# host would go on taking chunks, and spend their tries.
chunk() {
    set -o pipefail
    local host order failures=0
    order="$2 $(shuf -i "1-$hosts" | grep -vx "$2")"
    for host in $order $order $order; do
        attempt "$1" "$host" && return
        (($? == 2 || ++failures < 3)) || break
    done
    return 1
}

# cut_input: lists the chunks, each named by its first line. Blank lines are no records, so batches do not count them.
cut_input() {
    [[ -s $input ]] || return 0
    zstd -dcf --long=31 <"$input" | (cd "$work/in" && LC_ALL=C awk -v size="$size" '
        function finish() { if (sink && close(sink)) exit 1 }
        !/^(\357\273\277)?[ \t\r]*$/ && records++ % size == 0 { finish(); printf "%.0f\n", NR; sink = sprintf("zstd >%.0f.zst", NR) }
        sink { print | sink }
        END { finish() }') || die "$input could not be cut into chunks"
    sync -f "$work/in"
}

join_chunks() {
    local unpack=(zstd -dc)
    [[ $out != *.zst ]] || unpack=(cat)
    (cd "$work/out" && sed 's/$/.zst/' ../in/list | xargs -r cat) | cat "$now/nothing" - | "${unpack[@]}"
}

logins='' input='' out='' size='' remote_bin=$bin reference=''
while [[ ${1:-} == -* ]]; do
    [[ $1 != @(-h|--help) ]] || exec sed -n '2,9s/^# //p' "$0"
    [[ $1 != --*=* ]] || set -- "${1%%=*}" "${1#*=}" "${@:2}"
    [[ -n ${2:-} ]] || usage "$1 needs a value"
    case $1 in
    --sshlogin | -S) logins+=$2$'\n' ;;
    --sshloginfile) logins+=$(grep -v '^\s*#' -- "$2")$'\n' || usage "no hosts in $2" ;;
    --input) input=$2 ;;
    --out) out=$(realpath -ms -- "$2") ;;
    --chunk) size=$2 ;;
    --bin) remote_bin=$2 ;;
    *) usage "unknown option '$1'" ;;
    esac
    shift 2
done
program=${1:-} given=("${@:2}")
case $program in
sf-label | gen-move | score-sf) [[ -f $input ]] || usage "--input must name a finished file" && : "${size:=10000}" ;;
elo-play) [[ -z $input ]] || usage "elo-play takes no --input" && : "${size:=32}" ;;
*) usage "name sf-label, gen-move, score-sf or elo-play" ;;
esac
[[ -n $out && -n $logins ]] || usage "--out and --sshlogin are needed"
[[ $size =~ ^[1-9][0-9]{0,8}$ ]] || usage "--chunk takes a whole number above 0, not '$size'"
for word in "${given[@]}"; do
    [[ ${word%%=*} != --@(limit|journal|manifest|pgn|shard|budget) ]] || usage "$word would apply to each chunk, not to the whole"
done
# No budget can hold over chunks that are tried again on several hosts, so only a server that costs nothing is asked.
[[ $program != @(gen-move|elo-play) ]] || given=(--budget 0 "${given[@]}")
arguments=${given[*]@Q} work=$out.spread now=$out.spread/now
[[ ! -e $out || $(stamp "$out") == "$(cat "$work/done" 2>/dev/null)" ]] || die "$out exists; remove it first"

mkdir -p "$work"
exec 9>"$work/lock"
flock -n 9 || { echo "${0##*/}: waiting for another run in $work to end" >&2 && flock 9; }
rm -rf "$now" && mkdir "$now"
zstd -c </dev/null >"$now/nothing"
tr , '\n' <<<"$logins" | sed -E 's/^\s*([0-9]+\/)?//; s/\s+$//; /^$/d' >"$now/hosts"
hosts=$(wc -l <"$now/hosts")
for ((first = 1; first <= hosts; first++)); do probe "$first" && break; done
((first <= hosts)) || die "no host can run $program"
reference=$(<"$now/$first.fit")
[[ $(jq -c .unfit <<<"$reference") == '[]' ]] || usage "$program can have no file to read, limit, journal or pgn of its own"

sum=${input:+$(sha256sum <"$input")}
job=$(jq -c --argjson chunk "$size" --arg sum "${sum%% *}" '
    {spread_version: 1, command: $ARGS.positional | map(.[1:]), input_sha256: $sum, $chunk} + del(.unfit)' \
    --args "${@/#/+}" <<<"$reference") # the + hides options from jq
if [[ -e $out || -n $(find "$work/out" -type f -print -quit 2>/dev/null) ]]; then
    change=$(jq -r --argjson new "$job" '
        if .command == $new.command - ["--skip-bad"] then .command = $new.command else . end |
        first(to_entries[] | select(.value != $new[.key])) | "\(.key) \(.value | tojson), not \($new[.key] | tojson)"' "$work/job.json")
    [[ -z $change ]] || die "cannot resume: $work was made with $change; use another --out"
else
    rm -rf "$work"/{in,joblog}
fi
whole "$work/job.json" echo "$job"

if [[ ! -e $out ]]; then
    mkdir -p "$work"/{in,out}
    if [[ -z $input ]]; then
        whole "$work/in/list" seq "$(jq '.games * (.opponents | length) / .chunk | ceil' <<<"$job")"
    elif [[ ! -f $work/in/list ]]; then
        size=$(jq '(.batch_size // 1) as $batch | (.chunk / $batch | ceil) * $batch' <<<"$job")
        whole "$work/in/list" cut_input
    fi
    chunks=$(wc -l <"$work/in/list")
    export bin remote_bin program arguments input work now hosts chunks reference
    export -f login relay on probe attempt chunk
    setpriv --pdeathsig TERM parallel --plain --ungroup --jobs "$hosts" --joblog "$work/joblog" --resume-failed \
        --halt soon,fail=1 --arg-file "$work/in/list" 'chunk {} {%}' </dev/null ||
        die "a chunk failed three times, or no host is left; the finished ones are kept for a rerun"
    whole "$now/whole" join_chunks
    whole "$work/done" stamp "$now/whole"
    mv "$now/whole" "$out"
fi
rm -rf "$work"/{in,out,now}
echo "${0##*/}: $out is complete" >&2
