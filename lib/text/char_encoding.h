/* What a character model reads and writes. The record and the alphabet are KinGPT's (Ethan Tang). */
#pragma once

#include "base/str.h"
#include "chess/board.h"

/* A character's token is its place here. The first ends an answer. */
#define ALPHABET "\n #()+-/0123456789:<=>ABCEFIKNOPQRSUabcdefghikmnopqrstvwx|"
enum { ALPHABET_SIZE = sizeof ALPHABET - 1 };

/* A record as far as its move. */
#define CHARACTER_TEMPLATE "<|position-start|>\nFEN: {fen}\nBest move (UCI):"

/* Replaces `tokens` with the whole record and a blank line, a byte a token. */
void char_encode(const struct board *board, struct move move, struct str *tokens);

/* tokenizer.json and tokenizer_config.json. */
bool char_save_tokenizer(const char *folder, struct error *err);
