# shellcheck shell=bash disable=SC2016,SC2034,SC2154
# Loaded after common by the tests of programs that run a model.
expected=$fixtures/pytorch
positions=$expected/positions.jsonl
export PYTHONDONTWRITEBYTECODE=1

setup_file() {
    for family in llama qwen3; do
        python3 "$root/tests/support/tiny_model.py" "$family" "$BATS_FILE_TMPDIR/$family"
    done
}

# use FAMILY [OBJECTIVE]: sets $model, and writes its token records to tokens.jsonl.
use() {
    model=$BATS_FILE_TMPDIR/$1
    "$bin/tokenize-pack" --model "$model" --objective "${2:-multipv}" --prompt "$expected/prompt.txt" \
        "$positions" >tokens.jsonl
}

# train RUN OPTION...: trains on tokens.jsonl from the model's adapter, whose B is not zero. Steps go to RUN.jsonl.
train() {
    "$bin/lora-train" --adapter "$model/adapter" --out "$1" "${@:2}" tokens.jsonl >"$1.jsonl"
}

# signal_after SIGNAL STEP COMMAND...: starts a run, and signals it once that step's record is out.
# The pipe is made as small as it can be, so the run cannot get far ahead.
signal_after() {
    python3 - "$@" <<'PYTHON'
import signal, subprocess, sys
number = signal.Signals[sys.argv[1]]
run = subprocess.Popen(sys.argv[3:], stdout=subprocess.PIPE, bufsize=0, pipesize=4096)
for _ in range(int(sys.argv[2])):
    run.stdout.readline()
run.send_signal(number)
run.communicate()
assert run.returncode == -number, run.returncode
PYTHON
}

same_run() {
    cmp {"$1","$2"}/final/*model.safetensors
    same <(jq -c 'del(.seconds, .memory_bytes)' "$1.jsonl") <(jq -c 'del(.seconds, .memory_bytes)' "$2.jsonl")
}

play() {
    "$bin/gen-move" --prompt "$expected/prompt.txt" "$@" "$positions"
}

tensors() {
    python3 "$root/tests/support/tensor_files.py" "$@"
}

# parity BIN DEVICE FAMILY... CHECK...
parity() {
    python3 "$root/tests/support/parity.py" "$1" "$2" "$BATS_FILE_TMPDIR" "${@:3}"
}

# piece_parity BIN DEVICE CHECK...
piece_parity() {
    python3 "$root/tests/support/piece_parity.py" "$1" "$2" "$BATS_FILE_TMPDIR" "${@:3}"
}

# scratch_parity BIN DEVICE FIXTURES CHECK...
scratch_parity() {
    python3 "$root/tests/support/scratch_parity.py" "$@"
}

# The names of the kernels that this processor can run.
kernel_paths() {
    echo portable
    for path in avx2:avx2 avx512:avx512vl avx512vnni:avx512_vnni avx512bf16:avx512_bf16 amx:amx_bf16; do
        if grep -qw "${path#*:}" /proc/cpuinfo; then echo "${path%:*}"; fi
    done
}

# against FAMILY FILE FILTER: like `holds`, with PyTorch's values in $want. Arithmetic on a null is an error, and fails.
against() {
    holds "$2" '
        def near(a; b; tolerance): (a - b | fabs) <= tolerance * (b | fabs);
        def errors(tables): [., tables] | transpose |
            map(.[1] as $table | .[0].scores | if length == ($table | length) then .[] else error("moves differ") end |
                .logprob - $table[.move] | fabs);
        $values[0] as $want | '"$3" --slurpfile values "$expected/$1.json"
}
