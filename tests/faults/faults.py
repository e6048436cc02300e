"""Fault injection: checks that every program and pipeline survives a kill, a full disk and a bad engine.

Each command of writers.py runs once without faults, as the baseline. It then runs once for each fault and
chosen fault point. A fault point is a system call that changes the disk or writes to a pipe (see inject.c).
By default up to 50 are chosen for each command and fault; a pipeline gets 50 kills and 10 of the others.

  fault   what happens at the fault point      what must hold afterwards
  kill    kill -9 to the process group         every file is complete or absent, and a rerun gives the
                                               baseline's output and files, with none left over
  tear    kill -9 within a journal's line      the same
  full    every call that needs disk space     status 1 with the cause, and then as for kill; or else
          fails from here on                   the baseline's result
  blip    only this call fails                 the same
  twin    the run pauses while a second run    one run gives the baseline's result, and the other does
          of the same command starts           too or is refused

The faults crash, hang and garbage make the engine fail at its start, in one search, or in every search. One
failed search must be recovered from by a restart. Lasting failures must give a clear error, and a rerun must
then finish the work. inject_engine_fault has the exceptions.

A trial also fails if its fault was never injected, or if a process outlives it. Timings are not compared (see
outcome.py). This needs Linux 5.5, but no privileges or network, and it fills no real disk. ascend.sh,
spread.sh and phases 2 to 9 are covered only by their own tests.
"""

import argparse
import itertools
import math
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

import outcome
from writers import INPUTS, PIPELINES, PROGRAMS

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / "build/tests/faults"
KILLED = 128 + 9
PIPELINE_DIVISOR = 5  # a pipeline gets fewer trials: it is slow, and its programs are also tested alone


class Workspace:
    """The folder of all trials. It makes each of the shared INPUTS when a command first needs it."""

    def __init__(self, folder):
        self.folder = folder
        self.paths = {"root": ROOT, "bin": ROOT / "bin", "fixtures": ROOT / "tests/fixtures"}
        self.paths["python"] = sys.executable
        (folder / "stockfish").symlink_to(TOOLS / "engine")
        self.environment = {name: value for name, value in os.environ.items() if "SAN_OPTIONS" in name}
        self.environment |= {"PATH": f"{folder}:{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": "-1"}
        self.environment |= {"HOME": str(folder), "HF_HUB_CACHE": "hub", "HF_HUB_OFFLINE": "1", "TMPDIR": "."}

    def path(self, name):
        if name not in self.paths:
            self.paths[name] = self.folder / name
            script = re.sub(r"\$(\w+(?:\.jsonl)?)", self.quoted, INPUTS[name].replace("$out", f"${name}"))
            made = subprocess.run(
                ["bash", "-o", "pipefail", "-c", script],
                cwd=self.folder,
                env=self.environment,
                capture_output=True,
            )
            assert made.returncode == 0, f"cannot make {name}: {made.stderr.decode()}"
        return str(self.paths[name])

    def quoted(self, match):
        return f'"{self.path(match[1])}"'

    def expand(self, word):
        return re.sub(r"\$(\w+(?:\.jsonl)?)", lambda match: self.path(match[1]), word)

    @contextmanager
    def hub(self):
        served = Path(self.path("served"))
        with subprocess.Popen([sys.executable, ROOT / "tests/support/mock_hub.py", served]) as server:
            try:
                while server.poll() is None and not any(
                    file.stat().st_size for file in served.glob("address")
                ):
                    time.sleep(0.01)
                yield {"HF_ENDPOINT": (served / "address").read_text(), "HF_HUB_OFFLINE": "0"}
            finally:
                server.kill()


class FaultPoint(NamedTuple):
    call: str
    needs_space: bool
    file: str


class RunResult(NamedTuple):
    status: int
    stdout: bytes
    stderr: str


class Failure(Exception):
    pass


def check(good, message):
    if not good:
        raise Failure(message)


def check_none(messages):
    messages = list(messages)
    check(not messages, "; ".join(messages[:4]))


class Baseline:
    """A writer's command, with the output, files and fault points of a run without faults."""

    def __init__(self, writer, workspace, environment):
        self.writer, self.workspace = writer, workspace
        self.name, *words = map(workspace.expand, writer.command.split())
        self.is_pipeline = self.name.endswith(".sh")
        self.environment = workspace.environment | environment
        if self.is_pipeline:
            self.environment |= {"CONFIG": workspace.path("profile"), "RUN": "run"}
            self.environment |= dict(word.split("=") for word in words if "=" in word)
            self.command = [ROOT / "pipelines" / self.name, *(word for word in words if "=" not in word)]
        else:
            self.command = [ROOT / "bin" / self.name, "--config", workspace.path("profile"), *words]
        self.origin = workspace.expand(writer.before)
        with Trial(self) as trial:
            self.before = outcome.snapshot(trial.folder)
            (self.result,) = trial.run()
            check(self.result.status == 0, f"it fails with no fault: {self.result.stderr[-300:]}")
            self.fault_points, self.after = trial.fault_points, outcome.snapshot(trial.folder)


class Trial:
    """A temporary folder in which a writer's command runs."""

    def __init__(self, baseline):
        self.baseline = baseline
        self.folder = Path(tempfile.mkdtemp(dir=baseline.workspace.folder)) / "work"
        if baseline.origin:
            shutil.copytree(baseline.origin, self.folder)
        self.folder.mkdir(exist_ok=True)
        self.injected_at = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.folder.parent)

    def run(self, fault="none", fault_point=0, options=(), **environment):
        """Runs the command under inject. Returns its result, and that of the second run if there was one."""
        log = subprocess.run(
            [TOOLS / "inject", fault, str(fault_point), *self.baseline.command, *options],
            cwd=self.folder,
            env=self.baseline.environment | environment,
            input=self.baseline.writer.stdin,
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        ).stdout
        self.fault_points, statuses = [], []
        for word, *rest in (line.split(" ", 3) for line in log.splitlines()):
            check(word != "stray", "a process outlived it")
            if word == "fault_point":
                self.fault_points.append(
                    FaultPoint(rest[0], rest[1] == "space", rest[2].removeprefix(f"{self.folder}/"))
                )
            elif word == "injected":
                self.injected_at = self.fault_points[-1]
            else:
                statuses.append(int(rest[0]))
        return [
            self.read_result(status, suffix) for status, suffix in zip(statuses, ("", "-twin"), strict=False)
        ]

    def read_result(self, status, suffix):
        stdout, stderr = (
            (self.folder.parent / (name + suffix)).read_bytes() for name in ("stdout", "stderr")
        )
        return RunResult(
            status, outcome.without_timings(stdout, self.folder), stderr.decode(errors="replace")
        )

    def check_output(self, result):
        check(result.status == 0, f"status {result.status}: {result.stderr[-300:]}")
        if self.baseline.is_pipeline:  # its tables have timings
            check(bool(result.stdout) == bool(self.baseline.result.stdout), "it prints nothing")
        else:
            check(result.stdout == self.baseline.result.stdout, "stdout differs")

    def check_files(self, ignore=None):
        found, wanted = outcome.snapshot(self.folder), self.baseline.after
        check_none(
            line for line in outcome.differences(found, wanted) if not (ignore and re.match(ignore, line))
        )

    def check_error(self, result, cause):
        statuses = range(1, 128) if self.baseline.is_pipeline else [1]
        clear = result.status in statuses and re.search(cause, result.stderr)
        check(clear, f"no clear error, but status {result.status}: {result.stderr[-300:]}")

    def check_recovery(self, ignore=None, partial=()):
        """Checks that no file is half written, and that the same command then finishes the work."""
        wanted = {name: content for name, content in self.baseline.after.items() if name not in partial}
        check_none(outcome.partial_files(outcome.snapshot(self.folder, False), self.baseline.before, wanted))
        was_made = (self.folder / "new").exists()
        (result,) = self.run()
        if was_made:  # a finished model is never replaced
            self.check_error(result, "new exists already")
            self.check_files(ignore=r"\.?manifest\.json")
        else:
            self.check_output(result)
            self.check_files(ignore)


# ---- Faults of the disk and the process, and what must hold after each ----


def after_kill(trial, result):
    check(result.status == KILLED, f"status {result.status}")
    trial.check_recovery()


def after_full_disk(trial, result):
    if result.status == 0:  # the program did not need the failed call
        trial.check_output(result)
        trial.check_files()
        return
    trial.check_error(result, r"\S: .*(No space left on device|disk is full|disk is not full)")
    trial.check_recovery(partial=trial.baseline.writer.partial)


def after_second_run(trial, *results):
    check(
        any(result.status == 0 for result in results), f"both runs fail: {[e.stderr[-200:] for e in results]}"
    )
    for result in results:
        if result.status:
            trial.check_error(result, "in use by another|another run|exists already")
        else:
            trial.check_output(result)
    trial.check_files()


# For each fault: the fault points to which it applies, and the check that follows it.
FAULTS = {
    "kill": (lambda fault_point: True, after_kill),
    "tear": (lambda fault_point: fault_point.call == "write" and "journal" in fault_point.file, after_kill),
    "full": (lambda fault_point: fault_point.needs_space, after_full_disk),
    "blip": (lambda fault_point: fault_point.needs_space, after_full_disk),
    "twin": (lambda fault_point: not fault_point.file.startswith("pipe:"), after_second_run),
}


def choose(fault_points, fault, count, place, rng):
    """Chooses `count` fault points at random, cycling through the kinds of call and file."""
    kinds = defaultdict(list)
    for number, fault_point in enumerate(fault_points, 1):
        if FAULTS[fault][0](fault_point) and re.search(place, f"{fault_point.call} {fault_point.file}"):
            kinds[fault_point.call, re.sub(r"\d+", "", fault_point.file)].append(number)
    shuffled = [rng.sample(numbers, len(numbers)) for numbers in rng.sample(list(kinds.values()), len(kinds))]
    return [number for row in itertools.zip_longest(*shuffled) for number in row if number][:count]


def inject_fault(baseline, fault, number):
    """Runs one trial. Journals are synced on a timer, so a run may have fewer fault points than the baseline.
    In that case the trial is repeated with the last fault point that the run had."""
    while True:
        with Trial(baseline) as trial:
            try:
                results = trial.run(fault, number)
                if trial.injected_at:
                    return FAULTS[fault][1](trial, *results)
            except Failure as failure:
                raise Failure(
                    f"{trial.injected_at.call} {trial.injected_at.file}: {failure}"
                    if trial.injected_at
                    else failure
                ) from None
            earlier = [
                n
                for n, fault_point in enumerate(trial.fault_points[: number - 1], 1)
                if FAULTS[fault][0](fault_point)
            ]
            check(earlier, "the fault was never injected")
            number = earlier[-1]


# ---- Faults of the engine ----

ENGINE_FAULTS = list(itertools.product(("crash", "garbage", "hang"), ("start", "once", "always")))


def inject_engine_fault(baseline, fault, when):
    with Trial(baseline) as trial:
        timeout = ["--engine-timeout", "2"] if fault == "hang" else []
        (result,) = trial.run(options=timeout, ENGINE_FAULT=fault, ENGINE_WHEN=when)
        check((trial.folder.parent / "engine-failed").exists(), "the fault was never injected")
        if baseline.name == "uci-bot" and when != "start" and b"random" in result.stdout:  # its game goes on
            check(re.search(rb"\nbestmove \w+\n", result.stdout), "it gives no move")
        elif fault == "garbage" and baseline.name in ("gen-move", "puzzle-solve") and when != "start":
            check(
                result.status == 0 and b'"move":null' in result.stdout, "a player's bad answer is no result"
            )
        elif when == "once" and (fault != "garbage" or result.status == 0):  # it is restarted
            trial.check_output(result)
            trial.check_files(ignore=r"manifest\.json differs" if timeout else None)
        else:
            combined = result._replace(stderr=result.stderr + result.stdout.decode(errors="replace"))
            trial.check_error(combined, "stockfish|engine|Stand-in")
            trial.check_recovery(ignore="journal differs")


def cases(baseline, options):
    """Yields (column of the table, function, fault, fault point or timing) for each trial."""
    rng = random.Random(f"{options.seed} {baseline.writer.command}")
    for fault in FAULTS:
        if fault in options.faults and (fault != "twin" or baseline.after):
            count = math.ceil(
                options.points / (PIPELINE_DIVISOR if baseline.is_pipeline and fault != "kill" else 1)
            )
            for number in choose(baseline.fault_points, fault, count, options.at, rng):
                yield fault, inject_fault, fault, number
    for fault, when in ENGINE_FAULTS if baseline.writer.engine else ():
        if fault in options.faults and (baseline.name != "doctor" or when == "start"):
            yield "engine", inject_engine_fault, fault, when


def report_failure(failure, *where):
    print("FAILED", *where, "--", " | ".join(str(failure).splitlines()), flush=True)
    return "failed"


def try_writer(baseline, options, pool):
    def attempt(case):
        column, function, *arguments = case
        try:
            function(baseline, *arguments)
        except Failure as failure:
            return [column, report_failure(failure, baseline.name, *arguments)]
        return [column]

    return Counter(itertools.chain(*pool.map(attempt, cases(baseline, options))))


def parse_options():
    every_fault = ",".join([*FAULTS, *dict(ENGINE_FAULTS)])
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("writers", nargs="*", help="such as sf-label or arena.sh (default: all)")
    parser.add_argument(
        "--points", type=int, default=50, help="fault points for each fault and command (default: 50)"
    )
    parser.add_argument("--faults", type=lambda text: text.split(","), default=every_fault, help=every_fault)
    parser.add_argument(
        "--at", default="", help="only the fault points that match, such as 'rename .*/final'"
    )
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--quick", action="store_true", help="leave out the slow pipelines")
    options = parser.parse_args()
    known = [writer.command.split()[0] for writer in PROGRAMS + PIPELINES]
    for word in {*options.writers, *options.faults} - {*known, *every_fault.split(",")}:
        parser.error(f"{word} is neither a fault nor a command of writers.py")
    return options


def main():
    options = parse_options()
    columns = [*FAULTS, "engine", "failed"]
    total = Counter()

    def show(name, cells):
        print(f"{name:16}" + "".join(f"{cell:>8}" for cell in cells), flush=True)

    show("", columns)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        workspace = Workspace(Path(folder).resolve())
        for writer in PROGRAMS + PIPELINES:
            name = writer.command.split()[0]
            if name not in (options.writers or [name]) or (options.quick and writer.slow):
                continue
            with workspace.hub() if name == "model-get" else nullcontext({}) as environment:
                try:
                    counts = try_writer(Baseline(writer, workspace, environment), options, pool)
                except Failure as failure:
                    counts = Counter([report_failure(failure, name)])
            show(name, (counts[column] for column in columns))
            total += counts
    show("in all", (total[column] for column in columns))
    return bool(total["failed"] or not total)


if __name__ == "__main__":
    sys.exit(main())
