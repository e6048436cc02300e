/* The work is done by two tables of regular expressions. `rewrites` turns the many spellings of a move into
 * one, and `cues` gives a move's stance from the words before and after it. */
#include "player/prose.h"

#include <utf8proc.h>

#include "base/memory.h"
#include "chess/typography.h"
#include "player/extract.h"

enum { CONTEXT_BYTES = 80 }; /* how far to look for cues on each side of a move */

/* Returns an ASCII stand-in for the next character, and sets `width` to that character's bytes. A non-ASCII
 * letter becomes 'z', so that a move with a Cyrillic piece letter is not read as a pawn move. */
static char ascii_of(const char *text, const char *end, size_t *width)
{
    char ascii;
    if ((*width = typographic_char(text, end, &ascii)))
        return ascii;
    if ((*width = space_width(text, end)))
        return *text == '\n' ? '\n' : ' ';
    utf8proc_int32_t code;
    long length = utf8proc_iterate((const utf8proc_uint8_t *)text, end - text, &code);
    *width = MAX(length, 1);
    if (length == 1)
        return *text;
    if (length < 0)
        return '"';
    switch (code) {
    case u'’':
        return '\'';
    case u'→':
        return '-';
    case u'：':
        return ':';
    case u'…':
        return '.';
    default:
        return utf8proc_islower(code) || utf8proc_isupper(code) ? 'z' : '"';
    }
}

static void transliterate(struct str *text)
{
    size_t length = 0;
    for (size_t at = 0, width; at < text->length; at += width)
        text->data[length++] = ascii_of(text->data + at, text->data + text->length, &width);
    text->data[text->length = length] = '\0';
}

#define START "(?<![A-Za-z0-9])"
#define END "(?![A-Za-z0-9])"
#define SQUARE_NAME "[a-h][1-8]"
#define PIECE_NAME "(?:king|queen|rook|bishop|knight|pawn)"
#define FEN_RANK "[1-8KQRBNPkqrbnp]{1,8}"
#define WING "(?:king[- ]?side|short|(queen[- ]?side|long))"

/* The rewrites are applied in this order. */
// clang-format off
static struct rewrite {
    struct regex from;
    const char *to;
} rewrites[] = {
    /* TeX, and the language of a code fence. */
    {{.pattern = "\\\\(?:boxed|fbox) *(\\{(?:[^{}]++|(?1))*+\\}?)"}, "<answer>$1</answer>"},
    {{.pattern = " ?\\\\times ?"}, "x"},
    {{.pattern = "\\\\(?:to|rightarrow)(?![a-z])"}, "->"},
    {{.pattern = "\\\\(?:[a-zA-Z]+|[!,;()\\[\\]])?|[{}$]|```[a-z]+(?=\\n)"}, ""},
    /* A FEN, whose ranks and en passant square can look like moves. */
    {{.pattern = START "(?:" FEN_RANK "/){7}" FEN_RANK "(?: [wb] [-KQkq]+ [-a-h][36]?)?"}, "FEN"},

    /* "castle long", "kingside castling" */
    {{.pattern = "(?i)" START "(?|castl(?:e|es|ing) (?:on the |to the )?" WING "|" WING " castl(?:e|ing))" END},
     "~O-O${1:+-O}"},
    /* "put my knight on f3" */
    {{.pattern = "(?i)(?:put|place|develop) (?:my|the|a) (" PIECE_NAME ") on "}, "play $1 to "},
    /* "knight from g1 to f3", "bishop takes e5". Groups 1 to 3 are the piece, 4 its origin and 5 its target. */
    {{.pattern = START "(?i:[a-h]-|king's |queen's )?"
                 "(?:(?i:(knight)|(?=(.))" PIECE_NAME ")|([KQRBN])(?= [a-z]{2}))"
                 "(?i:(?: on| at| from)? (" SQUARE_NAME "))?"
                 "(?i:(?: out| back| up| forward| over| moves?| goes)? (?:to|takes|captures|x|->?)"
                 "(?: on| the(?: " PIECE_NAME " on)?)? |(?(4)-| ))"
                 "(" SQUARE_NAME ")(?: square)?" END},
     "~${1:+N}\\U$2\\E$3$4$5"},
    {{.pattern = "(?i)" START "(?:play|move|push|bring|develop|advance|retreat) (?:my |the |a )?~"}, "play ~"},

    /* NF3, 0-0, g1 -> f3, g1 to f3, g1 f3, N f3, and b7b8=Q or b8(Q) */
    {{.pattern = START "([KQRBN]?)([xX]?[A-H][1-8])" END}, "$1\\L$2"},
    {{.pattern = START "[Oo0]--?[Oo0](--?[Oo0])?" END}, "O-O${1:+-O}"},
    {{.pattern = "(" SQUARE_NAME ") ?(?:--?>|--) ?(" SQUARE_NAME ")" END}, "$1-$2"},
    {{.pattern = START "(?<!prefer )(?:from )?(" SQUARE_NAME ") to (" SQUARE_NAME ")" END}, "$1-$2"},
    {{.pattern = START "([a-h][18])[ -]+(" SQUARE_NAME ")" END}, "$1-$2"},
    {{.pattern = START "([KQRBN])[*_ ]{1,4}(x?) ?(" SQUARE_NAME ")" END}, "$1$2$3"},
    {{.pattern = "([a-h][18])(?| ?= ?([QRBNqrbn])" END "|/([QRBN])" END "| ?\\(([QRBN])\\))"}, "$1$2"},
};
// clang-format on

void prose_normalize(struct str *text, enum color mover)
{
    static struct regex colour_names[] = {[WHITE] = {.pattern = "(?<![Aa]s )\\b[Ww]hite\\b"},
                                          [BLACK] = {.pattern = "(?<![Aa]s )\\b[Bb]lack\\b"}};
    transliterate(text);
    for (int i = 0; i < LENGTH(rewrites); i++)
        regex_replace(&rewrites[i].from, rewrites[i].to, text);
    regex_replace(&colour_names[!mover], "opponent", text);
}

/* What may stand between a move and the words before it: Markdown, quotes and a move number. */
#define LEAD "[ *_`\"'(\\[~]*(?:[0-9]+ ?\\.+|\\.+)?[ *_`\"'~]*"
#define BEFORE(words) "(?i)\\b(?:" words ")" LEAD "$"
#define AFTER(words) "(?i)^[+#!?*_`\"')\\]]* (?:" words ")\\b"
#define LINK "(?:[ *_\"]*(?::|-|\\bis\\b|\\bwould be\\b|\\bwill be\\b))+\\s*"
#define ADVERB "(?:(?:now|just|simply|therefore|still|thus|instead|rather|finally|ultimately) )?"
#define CHOOSE                                                                                              \
    "(?:play|playing|played|choose|chose|chosen|pick|select|prefer|recommend|suggest|go|going|opt|respond|" \
    "reply|answer|continue|settled?|decided?)"
#define OPPONENT "(?:opponent|they|their|he|his|if you)"

/* The first row that matches gives the stance. A row has a pattern for the text before the move, the text
 * after it, or both. */
// clang-format off
static struct cue {
    enum stance stance;
    bool bare_square; /* the row applies only to a move that is just a square, such as "d4" */
    struct regex before, after;
} cues[] = {
    /* "the d4 and e5 squares" */
    {STANCE_SQUARE, true, .after.pattern =
        "(?i)^(?:(?:,|,? and|,? or|/) ?" SQUARE_NAME ")*[*_ -]+"
        "(?:" PIECE_NAME "s?(?! push| break| move| advance)|squares?|outpost|diagonal)\\b"},
    /* "nothing better than Nf3" */
    {STANCE_HIGHLIGHTED, .before.pattern = BEFORE("why not|no(?:thing)?(?: \\w+){1,3} than")},
    /* "I won't play Nf3" */
    {STANCE_REJECTED, .before.pattern = BEFORE(
        "(?:not|never|\\w+n't|cannot|avoid\\w*|reject\\w*|instead of|than|if (?:I|we)|considered|considering)"
        "(?: to)?(?: " CHOOSE ")?")},
    /* "Black can reply with d5", "Black's best move is d5" */
    {STANCE_REJECTED, .before.pattern = BEFORE(
        OPPONENT "(?: will| can| may| could| might| would| should| must| has| just| then| likely)* "
        "(?:play|repl|respond|answer|threaten|tr[yi])\\w*(?: with)?|"
        OPPONENT "(?:'s)?(?: best| last| likely| natural)? (?:move|reply|response)(?: was|" LINK ")?")},
    /* "next I will play Nf3" */
    {STANCE_PLANNED, .before.pattern = BEFORE(
        "(?:next|later|afterwards?|after that|if " OPPONENT "[^.\\n]*),? "
        "(?:I|we)(?:'ll| will| can| would)? " CHOOSE)},
    /* "I'll go with Nf3", "Play Nf3" */
    {STANCE_DECLARED, .before.pattern = BEFORE(
        "(?:(?:I|we)(?:'ll|'d|'m|'ve| will| would| am| have| shall)?|let's|let me|should|must|"
        "(?:best|time|decided?|going|choose|have|want|is) to) "
        ADVERB CHOOSE "(?: with| for| on| the move)?:?\\s*")},
    {STANCE_DECLARED, .before.pattern = "(?i)(?:[.!:,\\n]|\\bso) *[*_]*play" LEAD "$"},
    /* "another good move is Nf3" */
    {STANCE_PLANNED, .before.pattern = BEFORE(
        "(?:alternatives?|alternatively,?|(?:another|other|second|candidate|possible)(?: \\w+){1,2})"
        "(?:" LINK "| are| include)?")},
    /* "my move is Nf3", "Move: Nf3", "Nf3 is best" */
    {STANCE_DECLARED, .before.pattern = BEFORE(
        "(?:move|answer|choice|pick|decision|conclusion|verdict|recommendation|best|strongest)"
        "(?: here| now| for \\w+| in this position)?" LINK)},
    {STANCE_DECLARED, .after.pattern = AFTER(
        "it is|(?:is|seems|looks|remains)(?: clearly| still| probably)?(?: the| my| to be the)? "
        "(?:best|better|strongest|stronger|most|right|correct|move|choice|pick|answer)")},
    /* "that leads me to d4" */
    {STANCE_HIGHLIGHTED, .before.pattern = BEFORE(
        "(?:settl|decid|chang|land|arriv|switch|com|turn|lead|point|stick)\\w*(?: me| us| down)? (?:on|at|to)|"
        "in favou?r of")},
    /* "the pawn on d4", "controls d4" */
    {STANCE_SQUARE, true, .before.pattern = BEFORE(
        "on|onto|at|to|from|of|over|towards?|via|squares?|"
        "(?:control|attack|defend|guard|protect|cover|support|target|hit|eye|pressur|contest|weaken|watch|"
        "occup|hold)\\w*(?: both| the)?")},
    /* "Nf3 drops a pawn", "Nf3 is too slow" */
    {STANCE_REJECTED, .after.pattern = AFTER(
        "(?:just |simply |only )?(?:loses|drops|hangs|blunders|fails|allows mate|runs into)|"
        "would (?:just )?(?:lose|drop|hang|blunder|fail)|isn't (?!bad)|can wait|"
        "(?:is|was|would be|seems|looks) (?:too|not (?!bad|only)|illegal|impossible|bad|worse|weak|risky|"
        "dubious|premature|passive|slow|a blunder|a mistake)")},
    /* "prepares the push d4", "followed by Nf3", "Nf3 can follow" */
    {STANCE_PLANNED, .before.pattern = BEFORE(
        "(?:prepar|plann|intend|aim|enabl)(?:s|es|ing)(?: (?!I\\b|so\\b|but\\b|is\\b)[a-z]+){0,5}|"
        "(?:prepar|plan|intend|threaten|allow|prevent|stop|keep)\\w*(?: to| for| on)?(?: " CHOOSE ")?|"
        "follow\\w*(?: up)? (?:by|with)|(?:idea|option|possibility) of|(?:way|room|ready) (?:for|to)|"
        "then|later|next|future|eventual|before|over|after")},
    {STANCE_PLANNED, .after.pattern = AFTER(
        "later|next|soon|afterwards?|to follow|in (?:hand|reserve)|(?:can|will|may) (?:follow|come)|"
        "(?:is|are|was|were) (?:also|another|an alternative|tempting)")},
    /* "so Nf3"; in bold or as code; alone on its line */
    {STANCE_HIGHLIGHTED, .before.pattern = BEFORE(
        "(?:so|therefore|thus|hence|in the end|overall|ultimately|finally|on balance)[,:]?")},
    {STANCE_HIGHLIGHTED, .before.pattern = "(?:\\*\\*|__|`)(?:[0-9]+\\.+ ?|\\.+)?~?$"},
    {STANCE_HIGHLIGHTED, .before.pattern = "\\n[#> ]*" LEAD "$", .after.pattern = "^[^A-Za-z0-9\\n]*\\n"},
};
// clang-format on

static bool has_cue(struct regex *regex, const struct str *text, struct span context)
{
    return !regex->pattern || regex_find(regex, text->data, context, NULL);
}

static bool is_bare_square(struct span move)
{
    return move.end - move.begin == 2;
}

static enum stance stance_by_words(const struct str *text, struct span within, struct span move)
{
    struct span before = {move.begin - MIN(move.begin - within.begin, CONTEXT_BYTES), move.begin};
    struct span after = {move.end, MIN(within.end, move.end + CONTEXT_BYTES)};
    for (struct cue *cue = cues; cue < cues + LENGTH(cues); cue++)
        if ((!cue->bare_square || is_bare_square(move)) && has_cue(&cue->before, text, before) &&
            has_cue(&cue->after, text, after))
            return cue->stance;
    return STANCE_MENTIONED;
}

/* The stance of a move that has no cue of its own. In a list, as in "controls d4 and e5", the move inherits
 * the previous move's stance. In a variation, as in "e4 e5 Nf3", the move is at most planned. */
static enum stance stance_by_neighbour(const struct str *text, const struct mention *previous,
                                       struct span move)
{
    static struct regex list = {.pattern = "^[+#!?*_`]*(?:,? (?:and|n?or) |, |/)[*_`~]*$"};
    static struct regex line = {.pattern = "^[+#!?]* (?:[0-9]+\\.+ ?)?$"};
    struct span gap = {previous->span.end, move.begin};
    if (regex_find(&line, text->data, gap, NULL))
        return MIN(previous->stance, STANCE_PLANNED);
    bool inherits =
        previous->stance < STANCE_MENTIONED && regex_find(&list, text->data, gap, NULL) &&
        (previous->stance == STANCE_SQUARE ? is_bare_square(move) : text->data[gap.end - 2] != ',');
    return inherits ? previous->stance : STANCE_MENTIONED;
}

/* A move is declared if it is a sentence of its own at the start of the reply, or a line of its own at the
 * end. Any other move that ends the reply is highlighted. */
static enum stance stance_by_place(const struct str *text, struct span within, struct span move)
{
    static struct regex nothing = {.pattern = "^[^A-Za-z]*+$"},
                        sentence_end = {.pattern = "^[+#*_`\"')\\] ]*[-.!:(\\n]"},
                        line_start = {.pattern = "\\n[#> ]*" LEAD "$"};
    struct span before = {within.begin, move.begin}, after = {move.end, within.end};
    if (regex_find(&nothing, text->data, after, NULL))
        return regex_find(&line_start, text->data, before, NULL) ? STANCE_DECLARED : STANCE_HIGHLIGHTED;
    return regex_find(&nothing, text->data, before, NULL) &&
                   regex_find(&sentence_end, text->data, after, NULL)
               ? STANCE_DECLARED
               : STANCE_MENTIONED;
}

bool prose_next_mention(const struct str *text, struct span within, struct mention *mention)
{
    static struct regex any_move = {.pattern = MOVE_PATTERN};
    static struct regex contrast = {
        .pattern = "(?i)\\b(?:but|yet|however|actually|wait|instead|no,|second thought)"};
    const struct mention previous = *mention;
    struct regex_match match;
    size_t from = MAX(within.begin, previous.span.end);
    if (!regex_find(&any_move, text->data, (struct span){from, within.end}, &match))
        return false;
    struct span move = match.groups[0];
    enum stance stance = stance_by_words(text, within, move);
    if (stance == STANCE_MENTIONED && previous.span.end)
        stance = stance_by_neighbour(text, &previous, move);
    if (stance >= STANCE_MENTIONED) {
        enum stance placed = stance_by_place(text, within, move);
        stance = MAX(stance, placed);
    }
    bool contrasts = regex_find(&contrast, text->data, (struct span){from, move.begin}, NULL);
    *mention = (struct mention){move, stance, contrasts};
    return true;
}
