// The script of index.html and games.html. It sorts the leaderboard, and filters and paginates the games.
// Each page holds its whole table, so it also works without the script. Rows are sorted and filtered by their
// cells' data-key attributes.
"use strict";
const PAGE_SIZE = 10;
const $ = id => document.getElementById(id);
const [header, ...rows] = document.querySelector("table").rows;
const keyOf = (row, column) => row.cells[column].dataset.key;

// Sorts by a header cell's column: names ascending, and anything else descending. A second click reverses the
// order. Rows with no value always come last.
function sortBy(cell) {
    const column = cell.cellIndex, before = cell.ariaSort;
    const ascending = before ? before === "descending" : column === 0;
    for (const other of header.cells) other.ariaSort = null;
    cell.ariaSort = ascending ? "ascending" : "descending";
    const compare = (a, b) => column && !isNaN(a - b) ? a - b : a.localeCompare(b);
    header.after(...rows.toSorted((first, second) => {
        const a = keyOf(first, column), b = keyOf(second, column);
        return a && b ? (ascending ? 1 : -1) * compare(a, b) : !a - !b;
    }));
}

// Shows one page of a player's games, or of all games if `model` is empty, and records the choice in the URL.
// Columns 1 and 2 are White and Black.
function showGames(model, page) {
    const chosen = rows.filter(row => !model || keyOf(row, 1) === model || keyOf(row, 2) === model);
    const pages = Math.max(1, Math.ceil(chosen.length / PAGE_SIZE));
    page = Math.min(Math.max(Math.trunc(page) || 1, 1), pages);
    header.parentNode.replaceChildren(header, ...chosen.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE));
    $("model").value = model;
    $("place").textContent = chosen.length ? `${page} of ${pages}` : "No games";
    $("newer").disabled = page === 1;
    $("older").disabled = page === pages;
    $("newer").onclick = () => showGames(model, page - 1);
    $("older").onclick = () => showGames(model, page + 1);
    history.replaceState(null, "", `?${new URLSearchParams(model ? { model, page } : { page })}`);
}

// Only games.html has a pager.
if ($("pager")) {
    const query = new URLSearchParams(location.search);
    const names = [...new Set(rows.flatMap(row => [keyOf(row, 1), keyOf(row, 2)]))].sort();
    $("model").append(new Option("All players", ""), ...names.map(name => new Option(name, name)));
    $("model").onchange = () => showGames($("model").value, 1);
    $("pager").hidden = false;
    showGames(query.get("model") ?? "", query.get("page"));
} else {
    for (const cell of header.cells) {
        const button = document.createElement("button");
        button.append(...cell.childNodes);
        button.onclick = () => sortBy(cell);
        cell.append(button);
    }
}
