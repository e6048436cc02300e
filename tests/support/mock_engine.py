#!/usr/bin/env python3
"""A mock UCI engine that fails on request. Its normal answers assume the moves of the starting position.

MOCK_FAULT   what it does in place of a search: a key of FAULTS
MOCK_WHEN    "once" (in this folder), "start" (before the handshake), or text that the FEN must hold
MOCK_REPLAY  a file to print in place of a search
MOCK_NAME    its `id name`
MOCK_OPTIONS `option` lines in place of its own

It appends its process id to mock.pids, and each command to mock.log.
"""

import os
import signal
import sys
import time
from pathlib import Path

OPTIONS = """\
option name Threads type spin default 1 min 1 max 8
option name Hash type spin default 16 min 1 max 1024
option name Clear Hash type button
option name MultiPV type spin default 1 min 1 max 5
option name UCI_LimitStrength type check default false
option name UCI_Elo type spin default 1500 min 1400 max 2800"""


def say(text):
    print(text, flush=True)


def forever(text):
    while True:
        sys.stdout.write(text)


FAULTS = {
    "crash": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "exit": lambda: sys.exit(3),
    "stall": lambda: time.sleep(600),
    "babble": lambda: forever("info string thinking\n"),
    "endless-line": lambda: forever("x" * 1000),
    "illegal": lambda: say("info depth 1 score cp 5 nodes 1 pv e2e5\nbestmove e2e5"),
    "no-score": lambda: say("bestmove e2e4"),
}
FAULT = FAULTS.get(os.environ.get("MOCK_FAULT", ""))
WHEN = os.environ.get("MOCK_WHEN", "")


def append(path, line):
    with open(path, "a") as file:
        print(line, file=file)


def is_due(position):
    if WHEN != "once":
        return WHEN in position
    try:
        Path("mock.failed").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def search(words, multipv):
    lines = [("e2e4", 30), ("d2d4", 20), ("c2c4", 10)][:multipv]
    if "searchmoves" in words:
        lines = [(words[-1], 45 if words[-1] == "g1f3" else -70)]
    for rank, (move, score) in enumerate(lines, 1):
        say(f"info depth 1 multipv {rank} score cp {score} nodes 20 pv {move}")
    say(f"bestmove {lines[0][0]}")


def main():
    append("mock.pids", os.getpid())
    if FAULT and WHEN == "start":
        FAULT()
    position, multipv = "", 1
    for line in sys.stdin:
        append("mock.log", line.strip())
        words = line.split()
        if words[0] == "uci":
            options = os.environ.get("MOCK_OPTIONS", OPTIONS)
            say(f"A banner\nid name {os.environ.get('MOCK_NAME', 'Mock 1')}\r\n{options}\nuciok\r")
        elif words[0] == "isready":
            say("readyok")
        elif words[:3] == ["setoption", "name", "MultiPV"]:
            multipv = int(words[-1])
        elif words[0] == "position":
            position = line
        elif words[0] == "go" and FAULT and is_due(position):
            FAULT()
        elif words[0] == "go" and "MOCK_REPLAY" in os.environ:
            os.write(sys.stdout.fileno(), Path(os.environ["MOCK_REPLAY"]).read_bytes() + b"\n")
        elif words[0] == "go":
            search(words, multipv)


main()
