// The game viewer. It steps through the games that replay.c wrote into the page as JSON. Text from a game is
// only ever put into text nodes, so it cannot inject markup. A game has these fields, among others:
//   steps     "SAN,CHANGES" for each ply, separated by spaces, such as "Nf3,g1.f3N". A change is a square and
//             its new piece letter, or "." for empty. The first step has no SAN, and sets up the board.
//   attempts  a list of [ply, raw output, move, why it was rejected or "", milliseconds]
//   analysis  optional: each position's best lines, as a list of [White's score in centipawns, moves]
"use strict";
const SIZE = 40; // a square's side in SVG units, as in diagram.c
const MATE = 100000; // a mate in N moves scores MATE - N
const $ = id => document.getElementById(id);
const games = JSON.parse($("games").textContent);
let game, steps, ply, flipped;

function element(tag, className, ...children) {
    const node = document.createElement(tag);
    node.className = className;
    node.append(...children);
    return node;
}

function draw(tag, attributes, text = "") {
    const node = document.createElementNS($("board").namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(text);
    $("board").append(node);
}

function cornerOf(square) {
    const file = "abcdefgh".indexOf(square[0]), rank = square[1] - 1;
    return { x: SIZE * (flipped ? 7 - file : file), y: SIZE * (flipped ? rank : 7 - rank) };
}

function drawArrow(move, className) {
    if (!/^([a-h][1-8])(?!\1)[a-h][1-8]/.test(move)) return;
    const from = cornerOf(move), to = cornerOf(move.slice(2)), dx = to.x - from.x, dy = to.y - from.y;
    draw("path", {
        class: `arrow ${className}`,
        transform: `translate(${from.x + SIZE / 2} ${from.y + SIZE / 2}) rotate(${Math.atan2(dy, dx) * 180 / Math.PI})`,
        d: `M11-3.5H${Math.hypot(dx, dy) - 20}v-6l16 9.5-16 9.5v-6H11z`,
    });
}

function drawBoard(attempts) {
    $("board").replaceChildren();
    draw("rect", { width: 8 * SIZE, height: 8 * SIZE, fill: "url(#squares)" });
    for (const square of ["a1", "b2", "c3", "d4", "e5", "f6", "g7", "h8"]) {
        draw("text", { x: cornerOf(square).x + SIZE / 2, y: 333 }, square[0]);
        draw("text", { x: -8, y: cornerOf(square).y + SIZE / 2 + 4 }, square[1]);
    }
    for (const change of ply ? steps[ply].changes : [])
        draw("rect", { class: "changed", width: SIZE, height: SIZE, ...cornerOf(change) });
    const letters = new Map(steps.slice(0, ply + 1).flatMap(step => step.changes).map(c => [c.slice(0, 2), c[2]]));
    for (const [square, letter] of letters) {
        const piece = letter.toUpperCase();
        if (letter !== ".")
            draw("use", { href: `#${piece}`, class: letter === piece ? "white" : "black", ...cornerOf(square) });
    }
    for (const [, , move, refusal] of attempts) drawArrow(move, refusal ? "played" : "best");
}

const spaced = name => name.replaceAll("_", " ");
const isBlackToMove = at => (game.first_ply + at) % 2 === 1;
const moveNumber = at => `${Math.floor((game.first_ply + at) / 2) + 1}${isBlackToMove(at) ? "..." : "."}`;
const endingOf = g => [["lost", "drawn", "won"][2 * (g.points ?? NaN)], spaced(g.termination)].filter(Boolean).join(", ");
const attemptsAt = target => game.attempts.filter(([at]) => at === target);
const nextRejection = () => Math.min(...game.attempts.filter(([at, , , why]) => why && at > ply).map(([at]) => at));

function showAnswers(attempts) {
    const over = ply === steps.length - 1, mover = isBlackToMove(ply) === game.black ? game.player : game.opponent;
    const heading = over ? `${game.result}: ${endingOf(game)}`
        : `${moveNumber(ply)} ${ply < game.opening_plies ? "from the opening" : `${mover} to move`}`;
    const shown = attempts.length ? attempts : attemptsAt(ply - 1);
    $("answers").replaceChildren(element("b", "", heading), ...shown.map(([at, raw, , refusal, ms]) =>
        element("div", "", element("small", "", moveNumber(at)), " ", element("code", "", `"${raw}"`), " ",
            element("span", refusal ? "played" : "best", refusal ? spaced(refusal) : steps[at + 1].san), " ",
            element("small", "", ms === null ? "" : `${ms} ms`))));
}

function formatScore(cp) {
    const mate = MATE - Math.abs(cp);
    return (cp < 0 ? "\u2212" : "+") + (mate < MATE / 2 ? `M${mate}` : (Math.abs(cp) / 100).toFixed(2));
}

// The bar's white part is White's winning chance, from the logistic curve that Lichess fitted to its games.
function showAnalysis(lines) {
    const ended = ply === steps.length - 1 ? { "1-0": 1, "0-1": 0 }[game.result] : undefined;
    const share = lines.length ? 1 / (1 + Math.exp(-0.00368 * lines[0][0])) : ended ?? 0.5;
    $("bar").hidden = $("lines").hidden = false;
    $("bar").firstChild.style.width = $("bar").ariaLabel = `${Math.round(100 * share)}%`;
    $("lines").replaceChildren(...lines.map(([cp, moves]) => element("div", "", element("b", "", formatScore(cp)), moves)));
}

function flip() {
    flipped = !flipped;
    goTo(ply);
}

function goTo(target) {
    ply = Math.max(0, Math.min(target, steps.length - 1));
    const attempts = attemptsAt(ply);
    drawBoard(attempts);
    showAnswers(attempts);
    if (game.analysis) showAnalysis(game.analysis[ply]);
    [...$("moves").children].forEach((node, at) => node.classList.toggle("current", at + 1 === ply));
    $("moves").scrollTop = ($("moves").children[ply - 1]?.offsetTop ?? 0) - $("moves").clientHeight / 2;
    $("start").disabled = $("back").disabled = ply === 0;
    $("end").disabled = $("forward").disabled = ply === steps.length - 1;
    $("refusal").disabled = nextRejection() === Infinity;
}

function chooseGame() {
    game = games[$("game").value];
    flipped = game.black;
    steps = game.steps.split(" ").map(step => step.split(","))
        .map(([san, changes]) => ({ san, changes: changes.match(/.../g) }));
    const [white, black] = game.black ? [game.opponent, game.player] : [game.player, game.opponent];
    $("about").replaceChildren(...[`White: ${white}`, `Black: ${black}`, game.game_id && `Game ${game.game_id}`]
        .map(line => element("div", "", line)));
    const refused = new Set(game.attempts.filter(([, , , refusal]) => refusal).map(([at]) => at));
    $("moves").replaceChildren(...steps.slice(1).map(({ san }, at) => {
        const node = element("span", at < game.opening_plies ? "book" : refused.has(at) ? "played" : "",
            isBlackToMove(at) && at ? san : `${moveNumber(at)} ${san}`);
        node.onclick = () => goTo(at + 1);
        return node;
    }));
    goTo(game.opening_plies);
}

const playerOf = g => `${g.player} ${g.player_id}`.trim();

function choosePlayer() {
    const player = $("player").value, options = [];
    games.forEach((g, index) => playerOf(g) === player && options.push(new Option(
        `${options.length + 1}. ${g.black ? "Black" : "White"} against ${g.opponent}: ${endingOf(g)}`, index)));
    $("game").replaceChildren(...options);
    chooseGame();
}

$("player").append(...[...new Set(games.map(playerOf))].map(name => new Option(name, name)));
$("player").onchange = choosePlayer;
$("game").onchange = chooseGame;
$("start").onclick = () => goTo(0);
$("back").onclick = () => goTo(ply - 1);
$("forward").onclick = () => goTo(ply + 1);
$("end").onclick = () => goTo(Infinity);
$("flip").onclick = flip;
$("refusal").onclick = () => goTo(nextRejection());
addEventListener("keydown", event => {
    const jumps = document.querySelector(".single") && { Home: "start", End: "end", f: "flip", F: "flip" };
    const button = { ArrowLeft: "back", ArrowRight: "forward", ...jumps }[event.key];
    const box = $("replay").getBoundingClientRect();
    if (!button || event.altKey || event.ctrlKey || event.metaKey || box.bottom < 0 || box.top > innerHeight) return;
    event.preventDefault();
    $(button).click();
});
$("replay").hidden = false;
choosePlayer();
