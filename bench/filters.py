"""The filters that need no model, each against its peer. Times include a program's start and exit."""

import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import Bench, Failure, output_of
from row import Row, interleave
from workload import MAX_ANSWERS, Run, Workload, find_chess_program, parsed, timed

GAMES, LABELS, RECORDS = 20_000, 300, 1_000_000
PGN_ROUNDS, LABEL_ROUNDS, RECORD_ROUNDS = 3, 3, 1
NODES, MULTIPV, HASH_MB, ENGINES = 50_000, 3, 64, 2  # sf-label's defaults, on two cores


class Side:
    """A command to time. `last` is the result of its latest run."""

    last: Run

    def __init__(self, *command: object) -> None:
        self.command = command

    def __call__(self) -> float:
        self.last = timed(*self.command)
        return self.last.seconds


def require_same(what: str, ours: int, theirs: int) -> None:
    if ours != theirs:
        raise Failure(f"the two sides did not do the same work: {ours} {what} against {theirs}")


def sampling(load: Workload) -> Row:
    command = [load.bench.programs / "pgn-sample", "--jobs", 1, "--count", 1000]
    tenth = timed(*command, load.games(GAMES // 10))
    games = load.games(GAMES)
    check = [find_chess_program("pgn-extract"), "-r", games]
    checked = timed(*check).count(r"matched out of (\d+)")  # --quiet would hide this count
    ours, peer = Side(*command, games), Side(check[0], "--quiet", *check[1:])
    seconds, peer_seconds = interleave(PGN_ROUNDS, ours, peer)
    require_same("games", ours.last.count(r"read (\d+) games"), checked)
    return Row(
        "Sampling plain PGN, one core",
        "pgn-sample --jobs 1 --count 1000 games.pgn",
        "pgn-extract -r --quiet",
        5,
        GAMES,
        "games",
        seconds,
        peer_seconds,
        peak_gib=ours.last.peak_mib / 1024,
        facts={
            "input": f"the first {min(GAMES, len(load.distinct_games))} games of {load.pgn.name}, repeated",
            "input_bytes": games.stat().st_size,
            "peak_mib_on_a_tenth_and_on_all": [tenth.peak_mib, ours.last.peak_mib],
        },
    )


class BareEngines:
    """Stockfish processes that read their commands from files. ucinewgame waits for the search to end."""

    def __init__(self, folder: Path, fens: list[str]) -> None:
        self.folder, self.fens = folder, fens
        self.assignments = [list(range(engine, len(fens), ENGINES)) for engine in range(ENGINES)]
        self.searches: dict[int, str] = {}  # what was printed for each position

    def write_script(self, path: Path, indices: list[int]) -> None:
        options = {"Threads": 1, "Hash": HASH_MB, "MultiPV": MULTIPV}
        lines = [f"setoption name {name} value {value}" for name, value in options.items()]
        for index in indices:
            lines += ["ucinewgame", f"position fen {self.fens[index]}", f"go nodes {NODES}"]
        path.write_text("\n".join([*lines, "ucinewgame", "quit", ""]))

    def __call__(self) -> float:
        stockfish, engines = find_chess_program("stockfish"), []
        scripts = [self.folder / f"engine-{engine}.uci" for engine in range(ENGINES)]
        for script, indices in zip(scripts, self.assignments, strict=True):
            self.write_script(script, indices)
        began = time.perf_counter()
        for script in scripts:
            with script.open() as commands, script.with_suffix(".log").open("w") as log:
                engines.append(subprocess.Popen(stockfish, stdin=commands, stdout=log))
        for engine in engines:
            engine.wait()
        seconds = time.perf_counter() - began
        for script, indices in zip(scripts, self.assignments, strict=True):
            searches = script.with_suffix(".log").read_text().split("\nbestmove ")[:-1]
            require_same("searches", len(indices), len(searches))
            self.searches |= zip(indices, searches, strict=True)
        return seconds

    def balance(self) -> None:
        """Reassigns the positions by the last run's times, so that the engines finish together."""
        times = {index: int(re.findall(r" time (\d+)", text)[-1]) for index, text in self.searches.items()}
        self.assignments = [[] for _ in range(ENGINES)]
        for index in sorted(times, key=times.__getitem__, reverse=True):
            min(self.assignments, key=lambda indices: sum(times[held] for held in indices)).append(index)

    def found(self, index: int, label: dict[str, Any]) -> bool:
        score = f"cp {label['score_cp']}" if abs(label["score_cp"]) < 50_000 else r"mate -?\d+"
        return bool(re.search(f" score {score} .* pv {label['move']}", self.searches[index]))


def labelling(load: Workload) -> Row:
    sample, labelled = load.sample(LABELS), load.folder / "labelled.jsonl"
    peer = BareEngines(load.folder, [record["fen"] for record in parsed(sample.read_text())])
    peer()
    peer.balance()
    command = [load.bench.programs / "sf-label", "--jobs", ENGINES, sample]
    seconds, peer_seconds = interleave(LABEL_ROUNDS, lambda: timed(*command, out=labelled).seconds, peer)
    labels = [record["teacher_moves"] for record in parsed(labelled.read_text())]
    agreeing = sum(all(peer.found(index, move) for move in label) for index, label in enumerate(labels))
    require_same("labels with the bare engines' moves and scores", agreeing, LABELS)
    return Row(
        "Labelling, two engines",
        f"sf-label --jobs {ENGINES} positions.jsonl",
        "two bare Stockfish processes",
        0.97,
        LABELS,
        "positions",
        seconds,
        peer_seconds,
        facts={
            "input": f"a sample of {load.pgn.name}",
            "nodes": NODES,
            "multipv": MULTIPV,
            "hash_mb": HASH_MB,
        },
    )


def against_jq(load: Workload, work: str, program: str, records: Path, made: str) -> Row:
    """Both sides write to /dev/null. jq fails on input that it cannot read, so success means it read all."""
    ours, peer = Side(load.bench.programs / program, records), Side("jq", "-c", ".", records)
    seconds, peer_seconds = interleave(RECORD_ROUNDS, ours, peer)
    require_same("records", ours.last.count(r"read (\d+) records"), RECORDS)
    facts = {
        "input": made,
        "input_bytes": records.stat().st_size,
        "written": ours.last.count(r"wrote (\d+)"),
        "jq": output_of("jq", "--version").strip(),
    }
    records.unlink()
    command, peak_gib = f"{program} records.jsonl", ours.last.peak_mib / 1024
    return Row(
        work, command, "jq -c .", 5, RECORDS, "records", seconds, peer_seconds, peak_gib=peak_gib, facts=facts
    )


def measure(bench: Bench, pgn: Path) -> list[Row]:
    positions = f"pgn-sample --all of {pgn.name}; if that is too few, repeated with new position_ids"
    scored = (
        f"a random mover's answers in up to {MAX_ANSWERS} positions of {pgn.name}, with the fields of "
        "sf-label and score-sf but drawn scores and latencies, repeated with new position_ids and game_ids"
    )
    bench.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=bench.work) as folder:
        load = Workload(bench, pgn, Path(folder))
        return [
            sampling(load),
            labelling(load),
            against_jq(load, "Splitting positions", "split", load.positions(RECORDS), positions),
            against_jq(load, "Reporting on scored moves", "report", load.scored(RECORDS), scored),
        ]
