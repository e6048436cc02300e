/* Lenient move extraction. The model's reasoning is removed, and then the first rule that applies decides:
 *   1. The last marked answer: "Final answer:", \boxed{} or <answer>. If its move is illegal or missing, no
 *      other move is credited.
 *   2. The last word in UCI, legal or not; or else the last in UCI after a piece letter, as in Ng1f3.
 *   3. A legal move in SAN among the first three words.
 *   4. The concluding move: the last that is declared, else highlighted, else mentioned, else planned (see
 *      player/prose.h). Squares, rejected moves and the opponent's moves do not count.
 *
 * prose_normalize runs first, so figurines, long dashes, 0-0, b7b8=Q, "knight to f3" and "castle long" are
 * all understood. The cues for rule 4 are English only. */
#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "chess/notation.h"
#include "player/extract.h"
#include "player/prose.h"

enum { LONGEST_MOVE = 15 };

/* A reply without its reasoning, after prose_normalize. */
struct answer {
    const struct board *board;
    struct str text;
    struct span whole;
};

/* Reads one match of MOVE_PATTERN. Only UCI can give MOVE_ILLEGAL; illegal SAN does not identify a move, so
 * it gives MOVE_INVALID_UCI. */
static enum move_error read_move(const struct board *board, const struct str *text, struct span span,
                                 struct move *move)
{
    char word[LONGEST_MOVE] = "";
    size_t length = MIN(span.end - span.begin, sizeof word);
    memcpy(word, text->data + span.begin, length);
    enum move_error error = word_move(board, word, length, move);
    if (error != MOVE_INVALID_UCI)
        return error;
    enum piece piece = piece_of_letter(*word);
    if (piece && (error = word_move(board, word + 1, length - 1, move)) != MOVE_INVALID_UCI)
        return error == MOVE_OK && board->squares[move->from] != piece ? MOVE_INVALID_UCI : error;
    struct error ignored;
    if (san_read(board, word, length, move, &ignored))
        return MOVE_OK;
    *word = (char)toupper((unsigned char)*word); /* "nf3", and "bc4" where no pawn can capture there */
    return piece && san_read(board, word, length, move, &ignored) ? MOVE_OK : MOVE_INVALID_UCI;
}

/* The move in a marked answer is the one that the mark begins with, or else the first that is not
 * rejected. */
static bool find_move_in_mark(const struct answer *answer, struct span mark, struct span *move)
{
    static struct regex letter = {.pattern = "[A-Za-z]"};
    for (struct mention mention = {0}; prose_next_mention(&answer->text, mark, &mention);) {
        *move = mention.span;
        if (mention.stance > STANCE_REJECTED ||
            !regex_find(&letter, answer->text.data, (struct span){mark.begin, move->begin}, NULL))
            return true;
    }
    *move = (struct span){0};
    return false;
}

/* Rule 1. Returns whether there is a mark. `move` is left empty if the last mark has no move, as in "Final
 * answer: I resign". */
static bool find_marked(const struct answer *answer, struct span *move)
{
    /* Group 1 is the mark's content. Without its colon or its closing tag, a mark needs a move right after
     * it. The content of "Final answer:" is a line, with any lines before it that end in a colon. */
    static struct regex mark = {
        .pattern =
            "(?|(?i:<answer>)(?=[\\W_]*+(?<!</)((?:(?!(?i:</?answer>))[\\s\\S])++)(?i:</answer>))"
            "|(?i:final[ _-]answer(?: is)?[*_\" ]*:)(?=[\\W_]*+((?:[^\\n]*:[^\\w\\n]*\\n\\W*+)?[^\\n]+))"
            "|(?i:<answer>|final[ _-]answer(?:[*_ ]+is)?)(?=[^A-Za-z]*?(" MOVE_PATTERN ")))"};
    struct span content = {0};
    struct regex_match match;
    for (struct span rest = answer->whole; regex_find(&mark, answer->text.data, rest, &match);
         rest.begin = match.groups[0].end)
        content = match.groups[1];
    if (content.end)
        find_move_in_mark(answer, content, move);
    return content.end;
}

static bool find_last(const struct answer *answer, struct regex *regex, struct span *move)
{
    struct regex_match match;
    bool found = false;
    for (struct span rest = answer->whole; regex_find(regex, answer->text.data, rest, &match);
         rest.begin = move->end)
        *move = match.groups[0], found = true;
    return found;
}

/* Rule 2. */
static bool find_last_uci(const struct answer *answer, struct span *move)
{
#define UCI_WORD(prefix) "(?i)(?<![a-z0-9~])" prefix "[a-h][1-8][a-h][1-8][qrbn]?(?![a-z0-9])"
    static struct regex plain = {.pattern = UCI_WORD("")}, after_piece = {.pattern = UCI_WORD("[kqrbnp]")};
    return find_last(answer, &plain, move) || find_last(answer, &after_piece, move);
}

/* Rule 3. The move must be a whole word, apart from punctuation and a move number. */
static bool find_leading(const struct answer *answer, struct span *found)
{
    static struct regex two_words = {.pattern = "^\\s*+(?:\\S++\\s++){0,2}(?:[0-9]++\\.)?[.,;:!?]*$"};
    static struct regex word_end = {.pattern = "^[+#.,;:!?]*+(?:\\s|$)"};
    const char *text = answer->text.data;
    struct mention mention = {0};
    for (int i = 0; i < 3 && prose_next_mention(&answer->text, answer->whole, &mention); i++) {
        struct move move;
        *found = mention.span;
        if (mention.stance != STANCE_SQUARE &&
            regex_find(&two_words, text, (struct span){0, found->begin}, NULL) &&
            regex_find(&word_end, text, (struct span){found->end, answer->whole.end}, NULL) &&
            read_move(answer->board, &answer->text, *found, &move) == MOVE_OK)
            return true;
    }
    return false;
}

/* An illegal move can be the conclusion if the reply presents it as its own choice. Otherwise a model that
 * ends on an illegal move would get credit for an earlier idea. */
static bool can_be_conclusion(const struct answer *answer, const struct mention *mention)
{
    struct move move;
    if (mention->stance <= STANCE_REJECTED)
        return false;
    if (mention->stance == STANCE_DECLARED ||
        read_move(answer->board, &answer->text, mention->span, &move) == MOVE_OK)
        return true;
    if (mention->stance < STANCE_HIGHLIGHTED || in_check(answer->board))
        return mention->stance == STANCE_HIGHLIGHTED;
    /* A highlighted move that only the opponent could play is the opponent's. A null move tests for that. */
    struct board passed = *answer->board;
    make_move(&passed, (struct move){0});
    return read_move(&passed, &answer->text, mention->span, &move) != MOVE_OK;
}

/* Rule 4. A move after a word such as "but" overrides an earlier move, even one with a stronger stance. */
static bool find_concluding(const struct answer *answer, struct span *move)
{
    enum stance strongest = STANCE_PLANNED;
    bool found = false;
    for (struct mention mention = {0}; prose_next_mention(&answer->text, answer->whole, &mention);) {
        /* "Many would play Nc3, but the position calls for d3" */
        bool overrules = mention.contrasts && mention.stance >= STANCE_MENTIONED;
        if ((mention.stance >= strongest || overrules) && can_be_conclusion(answer, &mention))
            *move = mention.span, strongest = mention.stance, found = true;
    }
    return found;
}

static enum move_error extract(const struct board *board, const char *text, size_t length, bool marked_only,
                               struct move *move)
{
    struct answer answer = {.board = board};
    strip_reasoning(text, length, &answer.text);
    const char *first = answer.text.data;
    bool blank = !find_word(&first, answer.text.data + answer.text.length);
    prose_normalize(&answer.text, board->turn);
    answer.whole.end = answer.text.length;

    struct span span = {0};
    bool found = find_marked(&answer, &span) ||
                 (!marked_only && (find_last_uci(&answer, &span) || find_leading(&answer, &span) ||
                                   find_concluding(&answer, &span)));
    enum move_error error = blank ? MOVE_EMPTY_OUTPUT : MOVE_INVALID_UCI;
    if (found && span.end)
        error = read_move(board, &answer.text, span, move);
    str_free(&answer.text);
    return error;
}

enum move_error extract_leniently(const struct board *board, const char *text, size_t length,
                                  struct move *move)
{
    return extract(board, text, length, false, move);
}

enum move_error extract_marked(const struct board *board, const char *text, size_t length, struct move *move)
{
    return extract(board, text, length, true, move);
}
