/* UCI_Elo for the built-in model: the search settings with which it plays at a given rating. The model's own
 * page has the games behind the steps. */
#pragma once

enum { MIN_ELO = 1130, MAX_ELO = 2200 };

struct strength {
    long nodes;
    double temperature;
};

/* Interpolates between the measured steps. The rating must be from MIN_ELO to MAX_ELO. */
struct strength strength_for_elo(long elo);
