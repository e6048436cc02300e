# Prints the table of puzzles.sh. The input is an array of report's groups for one player in the four modes, and
# $published is data/published-puzzles.json. Cells hold counts if the puzzles are the published set, else percentages.
def modes: "normal", "cheating", "pass", "modulo";
def printable: explode | map(if . < 32 or (. >= 127 and . < 160) then 63 else . end) | implode;
def blanks($count): [range($count) | " "] | add // "";
def tenths: (. * 1000 | round) as $n | "\($n / 10 | floor).\($n % 10)";

$published[0] as $paper | .[0] as $first | INDEX(.mode) as $runs |
($first.puzzles_id == $paper.puzzles_id and $first.puzzles == $paper.totals[0]) as $same |

# Formats three fractions: of the puzzles solved, of the positions correct, and of the positions with a legal move.
def cell: [., $paper.totals] | transpose | map(
    if .[0] == null then "-" elif $same then .[0] * .[1] | round | tostring else .[0] | tenths end |
    blanks((if $same then 3 else 5 end) - length) + .) | join(if $same then " / " else " " end);
def measured(figures): [$runs[modes] | figures | [.puzzle_accuracy, .position_accuracy, .sanity] | cell];
def published_cells: [.[modes] | if . then [., $paper.totals] | transpose | map(.[0] / .[1]) | cell else "" end];

[["", "normal", "cheating", "pass@\($runs.pass.max_attempts)", "modulo"],
    [$first.player | printable] + measured(.),
    ["random, expected"] + measured(.random_mover),
    [""],
    [if $same then "Published" else "Published, on other puzzles" end],
    ($paper.rows[] | [.player] + published_cells)] |
(transpose | map(map(length) | max)) as $widths |

"",
"Puzzles solved / positions correct / positions with a legal move, " +
    if $same then "of" else "in percent of" end + " \($first.puzzles) / \($first.positions) / \($first.positions)",
"",
(.[] | [to_entries[] | .value + blanks($widths[.key] - (.value | length))] | join("  ") | sub(" +$"; "")),
"",
if $same then "These are the published puzzles. The prompts' wording is chesspipe's own."
else "Warning: these are NOT the published puzzles, so the rows above and below do not compare.",
    "The published set: \($paper.puzzles)" end,
(select($first.partial_puzzles > 0) |
    "Warning: puzzles that lack a position, and count only by their positions: \($first.partial_puzzles)."),
(select($runs.pass.max_attempts != $paper.max_attempts) |
    "Warning: the published rows had \($paper.max_attempts) replies in pass and modulo."),
(select($first.prompted | not) | "This player reads no prompt of a mode, so it had no hint or feedback text."),
"Published rows: \($paper.source)"
