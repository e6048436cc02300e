/* The text format of a char model, which has one token per character. A training example looks like this:
 *
 *   <|position-start|>
 *   FEN: ...
 *   Best move (UCI): e2e4
 *   Best move (SAN): e4
 *   <|position-end|>
 *
 * The format and the alphabet of 58 characters are KinGPT's (Ethan Tang). */
#pragma once

#include "base/str.h"
#include "chess/board.h"

/* A character's token id is its index here. The newline, id 0, is also the EOS token. */
#define ALPHABET "\n #()+-/0123456789:<=>ABCEFIKNOPQRSUabcdefghikmnopqrstvwx|"
enum { ALPHABET_SIZE = sizeof ALPHABET - 1 };

/* The prompt template: an example up to its move. */
#define CHARACTER_TEMPLATE "<|position-start|>\nFEN: {fen}\nBest move (UCI):"

/* Overwrites `tokens` with a whole example and a blank line after it. Each byte is a token id. */
void char_encode(const struct board *board, struct move move, struct str *tokens);

/* Writes a tokenizer.json and a tokenizer_config.json for the alphabet, which transformers can load too. */
bool char_save_tokenizer(const char *folder, struct error *err);
