/* The tokens that the placeholder {piece_tokens} adds to a language model's vocabulary: one for each piece on
 * each square, and one for each move that a piece could make on an empty board. The starting position and an
 * answer:
 *
 *   <|board|><|pa7|>...<|rh8:castle|><|Ra1:castle|><|Nb1|>...<|Ph2|><|move|>  <|Ng1-f3|>
 *
 * The position is seen from the mover's side, so the mover is always White. The opponent's pieces come first,
 * so that each of the mover's pieces can attend to them. A rook that may castle, and a pawn that may be taken
 * en passant, have tokens of their own. A position thus takes at most 34 tokens.
 *
 * A whole move is one token, so one softmax compares all moves. If the model chose a piece first and a square
 * second, it would have to commit to the piece before weighing any of its destinations.
 *
 * Tokens are numbered from 0 here, and take consecutive ids in the tokenizer. Trained adapters depend on
 * their order and their names, which must not change. */
#pragma once

#include "chess/board.h"
#include "text/tokenizer.h"

enum { PIECE_TOKEN_COUNT = 4626 };

enum piece_token_kind { TOKEN_BOARD_START, TOKEN_BOARD_END, TOKEN_PIECE, TOKEN_MOVE };

struct piece_token {
    enum piece_token_kind kind;
    enum color color; /* WHITE for the mover */
    enum piece piece;
    int square;       /* where the piece stands */
    bool has_right;   /* of a piece: it is a rook that may castle, or a pawn that may be taken en passant */
    struct move move; /* of a move */
    char name[16];
};

/* All PIECE_TOKEN_COUNT of them, in order. */
const struct piece_token *piece_tokens(void);

/* Appends the names of a position's tokens. White must be to move. */
void piece_tokens_put(const struct board *board, struct str *out);

/* Returns the number of the token for a legal move. Either side may be to move. */
int piece_token_of_move(const struct board *board, struct move move);

/* The inverse: finds the move, legal or not, that a token stands for on this board. Returns false if `number`
 * is not a move's token. It also returns false if the squares make a legal move but the token names the wrong
 * piece, so that <|Qe2-e4|> never passes for a pawn's move. */
bool piece_token_move(const struct board *board, int number, struct move *move);

/* Adds the tokens to a tokenizer, unless it has them already, as a merged model's does. Returns the first
 * token's id, or -1 after setting err. */
int piece_tokens_add(struct tokenizer *tokenizer, struct error *err);
