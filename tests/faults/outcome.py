"""Takes snapshots of a run's folder and compares them, ignoring what may differ between two correct runs."""

import json
import os
import re
import sqlite3
from contextlib import closing

TIMINGS = re.compile(
    rb'(\\*"(?:seconds|latency_ms|memory_bytes|created_at)\\*":)(?:[-+.e0-9]+|"[^"]*")'
    rb'|(\[(?:UTC)?(?:Date|Time) )"[^"]*"|[.0-9]+( GiB free)'
)
# These files depend on timings, so only their completeness is checked. Their source records are compared.
DERIVED = re.compile(
    r"run/(.*/)?(report\.|themes\.html|table\.txt|summary\.json|pick\.json|site/|\..*stamp|\.inputs)"
)
# These files grow or are replaced during a run, so an interrupted run may leave them in any state.
GROWING = re.compile(r"journal|\.db$|(^|/)\.|/best/|stages/.*/(all|positions|profile)\.")
# These files are ignored: SQLite's log, and the hub cache's marks of absent files, which only save requests.
BYPRODUCTS = re.compile(r"\.db-(wal|shm)$|\.no_exist")


def without_timings(data, folder):
    return TIMINGS.sub(rb"\1\2\g<3>0", data.replace(bytes(folder), b"."))


def rows(database):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute("SELECT * FROM searches").fetchall()


def content(folder, name):
    path = folder / name
    if path.is_symlink():
        return os.readlink(path)
    if path.is_dir():
        return "a folder"
    data = path.read_bytes()
    if DERIVED.match(name):
        return data.endswith(b"</html>\n") if name.endswith(".html") else bool(data)
    if data.startswith(b'{"manifest_version"') and data.endswith(b"}\n"):
        return json.loads(without_timings(data, folder))["options"]
    return without_timings(data, folder)


def snapshot(folder, finished=True):
    """Maps each path to its content. Opening a database would repair it, so that waits for `finished`."""
    names = (str(path.relative_to(folder)) for path in folder.rglob("*"))
    return {
        name: rows(folder / name) if finished and name.endswith(".db") else content(folder, name)
        for name in names
        if not BYPRODUCTS.search(name)
    }


def differences(found, wanted):
    for name in sorted(found.keys() | wanted.keys()):
        if found.get(name) != wanted.get(name):
            yield f"{name} " + (
                "is left over" if name not in wanted else "differs" if name in found else "is missing"
            )


def partial_files(found, before, after):
    """Describes the files and model folders that an interrupted run left neither complete nor absent."""
    models = {os.path.dirname(name) for name in after if name.endswith(".safetensors") and "hub/" not in name}
    for name, wanted in after.items():
        if name in found and found[name] not in (wanted, before.get(name)) and not GROWING.search(name):
            yield f"{name} is not whole"
        if name not in found and os.path.dirname(name) in models & found.keys():
            yield f"{name} is missing from its folder"
