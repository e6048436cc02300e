"""Has every fault strike every writer, and checks what is left. docs/design.md describes the checks."""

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
PIPELINE_THRIFT = 5  # a pipeline is slow, and its programs have met the other faults on their own


class Workshop:
    """The folder of all trials, with the inputs that they share."""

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
    needs_room: bool
    file: str


class Ending(NamedTuple):
    status: int
    stdout: bytes
    stderr: str


class Failure(Exception):
    pass


def check(good, complaint):
    if not good:
        raise Failure(complaint)


def check_none(complaints):
    complaints = list(complaints)
    check(not complaints, "; ".join(complaints[:4]))


class Subject:
    """A writer, and what it does when it is left in peace."""

    def __init__(self, writer, shop, environment):
        self.writer, self.shop = writer, shop
        self.name, *words = map(shop.expand, writer.command.split())
        self.is_pipeline = self.name.endswith(".sh")
        self.environment = shop.environment | environment
        if self.is_pipeline:
            self.environment |= {"CONFIG": shop.path("profile"), "RUN": "run"}
            self.environment |= dict(word.split("=") for word in words if "=" in word)
            self.command = [ROOT / "pipelines" / self.name, *(word for word in words if "=" not in word)]
        else:
            self.command = [ROOT / "bin" / self.name, "--config", shop.path("profile"), *words]
        self.origin = shop.expand(writer.before)
        with Trial(self) as trial:
            self.before = outcome.survey(trial.folder)
            (self.ending,) = trial.run()
            check(self.ending.status == 0, f"it fails with no fault: {self.ending.stderr[-300:]}")
            self.fault_points, self.after = trial.fault_points, outcome.survey(trial.folder)


class Trial:
    """A folder of its own, in which a subject runs."""

    def __init__(self, subject):
        self.subject = subject
        self.folder = Path(tempfile.mkdtemp(dir=subject.shop.folder)) / "work"
        if subject.origin:
            shutil.copytree(subject.origin, self.folder)
        self.folder.mkdir(exist_ok=True)
        self.blow = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.folder.parent)

    def run(self, fault="none", fault_point=0, options=(), **environment):
        """How the command ended, and its twin if it had one."""
        log = subprocess.run(
            [TOOLS / "inject", fault, str(fault_point), *self.subject.command, *options],
            cwd=self.folder,
            env=self.subject.environment | environment,
            input=self.subject.writer.stdin,
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        ).stdout
        self.fault_points, statuses = [], []
        for word, *rest in (line.split(" ", 3) for line in log.splitlines()):
            check(word != "stray", "a process outlived it")
            if word == "fault_point":
                self.fault_points.append(
                    FaultPoint(rest[0], rest[1] == "room", rest[2].removeprefix(f"{self.folder}/"))
                )
            elif word == "struck":
                self.blow = self.fault_points[-1]
            else:
                statuses.append(int(rest[0]))
        return [self.ending(status, suffix) for status, suffix in zip(statuses, ("", "-twin"), strict=False)]

    def ending(self, status, suffix):
        stdout, stderr = (
            (self.folder.parent / (name + suffix)).read_bytes() for name in ("stdout", "stderr")
        )
        return Ending(status, outcome.timeless(stdout, self.folder), stderr.decode(errors="replace"))

    def check_output(self, ending):
        check(ending.status == 0, f"status {ending.status}: {ending.stderr[-300:]}")
        if self.subject.is_pipeline:  # its tables have timings
            check(bool(ending.stdout) == bool(self.subject.ending.stdout), "it prints nothing")
        else:
            check(ending.stdout == self.subject.ending.stdout, "stdout differs")

    def check_files(self, but=None):
        found, wanted = outcome.survey(self.folder), self.subject.after
        check_none(line for line in outcome.differences(found, wanted) if not (but and re.match(but, line)))

    def check_error(self, ending, cause):
        statuses = range(1, 128) if self.subject.is_pipeline else [1]
        clear = ending.status in statuses and re.search(cause, ending.stderr)
        check(clear, f"no clear error, but status {ending.status}: {ending.stderr[-300:]}")

    def check_recovery(self, but=None, partial=()):
        """Nothing is half written, and the same command finishes the work."""
        wanted = {name: content for name, content in self.subject.after.items() if name not in partial}
        check_none(outcome.broken(outcome.survey(self.folder, False), self.subject.before, wanted))
        was_made = (self.folder / "new").exists()
        (ending,) = self.run()
        if was_made:  # a finished model is never replaced
            self.check_error(ending, "new exists already")
            self.check_files(but=r"\.?manifest\.json")
        else:
            self.check_output(ending)
            self.check_files(but)


# ---- The faults of the disk and the process: where each can strike, and what must follow ----


def after_kill(trial, ending):
    check(ending.status == KILLED, f"status {ending.status}")
    trial.check_recovery()


def after_full_disk(trial, ending):
    if ending.status == 0:  # it could do without that call
        trial.check_output(ending)
        trial.check_files()
        return
    trial.check_error(ending, r"\S: .*(No space left on device|disk is full)")
    trial.check_recovery(partial=trial.subject.writer.partial)


def after_twins(trial, *endings):
    check(
        any(ending.status == 0 for ending in endings), f"both runs fail: {[e.stderr[-200:] for e in endings]}"
    )
    for ending in endings:
        if ending.status:
            trial.check_error(ending, "in use by another|another run|exists already")
        else:
            trial.check_output(ending)
    trial.check_files()


FAULTS = {
    "kill": (lambda fault_point: True, after_kill),
    "tear": (lambda fault_point: fault_point.call == "write" and "journal" in fault_point.file, after_kill),
    "full": (lambda fault_point: fault_point.needs_room, after_full_disk),
    "blip": (lambda fault_point: fault_point.needs_room, after_full_disk),
    "twin": (lambda fault_point: not fault_point.file.startswith("pipe:"), after_twins),
}


def choose(fault_points, fault, count, place, rng):
    """The numbers of so many fault points, at random, but from each kind of call and file in turn."""
    kinds = defaultdict(list)
    for number, fault_point in enumerate(fault_points, 1):
        if FAULTS[fault][0](fault_point) and re.search(place, f"{fault_point.call} {fault_point.file}"):
            kinds[fault_point.call, re.sub(r"\d+", "", fault_point.file)].append(number)
    shuffled = [rng.sample(numbers, len(numbers)) for numbers in rng.sample(list(kinds.values()), len(kinds))]
    return [number for turn in itertools.zip_longest(*shuffled) for number in turn if number][:count]


def strike(subject, fault, number):
    """A journal is synced by the clock, so a run may have too few fault points. Then its last is used."""
    while True:
        with Trial(subject) as trial:
            try:
                endings = trial.run(fault, number)
                if trial.blow:
                    return FAULTS[fault][1](trial, *endings)
            except Failure as failure:
                raise Failure(
                    f"{trial.blow.call} {trial.blow.file}: {failure}" if trial.blow else failure
                ) from None
            earlier = [
                n
                for n, fault_point in enumerate(trial.fault_points[: number - 1], 1)
                if FAULTS[fault][0](fault_point)
            ]
            check(earlier, "the fault never struck")
            number = earlier[-1]


# ---- The faults of an engine ----

ENGINE_FAULTS = list(itertools.product(("crash", "garbage", "hang"), ("start", "once", "always")))


def upset_engine(subject, fault, when):
    with Trial(subject) as trial:
        patience = ["--engine-timeout", "2"] if fault == "hang" else []
        (ending,) = trial.run(options=patience, ENGINE_FAULT=fault, ENGINE_WHEN=when)
        check((trial.folder.parent / "engine-failed").exists(), "the fault never struck")
        if subject.name == "uci-bot" and when != "start" and b"random" in ending.stdout:  # its game goes on
            check(re.search(rb"\nbestmove \w+\n", ending.stdout), "it gives no move")
        elif fault == "garbage" and subject.name in ("gen-move", "puzzle-solve") and when != "start":
            check(
                ending.status == 0 and b'"move":null' in ending.stdout, "a player's bad answer is no result"
            )
        elif when == "once" and (fault != "garbage" or ending.status == 0):  # it is restarted
            trial.check_output(ending)
            trial.check_files(but=r"manifest\.json differs" if patience else None)
        else:
            said = ending._replace(stderr=ending.stderr + ending.stdout.decode(errors="replace"))
            trial.check_error(said, "stockfish|engine|Stand-in")
            trial.check_recovery(but="journal differs")


def cases(subject, options):
    """(column, function, fault, fault point) for each trial."""
    rng = random.Random(f"{options.seed} {subject.writer.command}")
    for fault in FAULTS:
        if fault in options.faults and (fault != "twin" or subject.after):
            count = math.ceil(
                options.moments / (PIPELINE_THRIFT if subject.is_pipeline and fault != "kill" else 1)
            )
            for number in choose(subject.fault_points, fault, count, options.at, rng):
                yield fault, strike, fault, number
    for fault, when in ENGINE_FAULTS if subject.writer.engine else ():
        if fault in options.faults and (subject.name != "doctor" or when == "start"):
            yield "engine", upset_engine, fault, when


def complain(failure, *where):
    print("FAILED", *where, "--", " | ".join(str(failure).splitlines()), flush=True)
    return "failed"


def try_writer(subject, options, pool):
    def attempt(case):
        column, function, *arguments = case
        try:
            function(subject, *arguments)
        except Failure as failure:
            return [column, complain(failure, subject.name, *arguments)]
        return [column]

    return Counter(itertools.chain(*pool.map(attempt, cases(subject, options))))


def parse_options():
    every_fault = ",".join([*FAULTS, *dict(ENGINE_FAULTS)])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("writers", nargs="*", help="such as sf-label or arena.sh (default: all)")
    parser.add_argument("--moments", type=int, default=50, help="for each fault and writer (default: 50)")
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
        parser.error(f"{word} is no fault, and has no entry in writers.py")
    return options


def main():
    options = parse_options()
    columns = [*FAULTS, "engine", "failed"]
    total = Counter()

    def show(name, cells):
        print(f"{name:16}" + "".join(f"{cell:>8}" for cell in cells), flush=True)

    show("", columns)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        shop = Workshop(Path(folder).resolve())
        for writer in PROGRAMS + PIPELINES:
            name = writer.command.split()[0]
            if name not in (options.writers or [name]) or (options.quick and writer.slow):
                continue
            with shop.hub() if name == "model-get" else nullcontext({}) as environment:
                try:
                    counts = try_writer(Subject(writer, shop, environment), options, pool)
                except Failure as failure:
                    counts = Counter([complain(failure, name)])
            show(name, (counts[column] for column in columns))
            total += counts
    show("in all", (total[column] for column in columns))
    return bool(total["failed"] or not total)


if __name__ == "__main__":
    sys.exit(main())
