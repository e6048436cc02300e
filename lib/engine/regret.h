/* The work of score-sf. The regret of a move is how many centipawns worse than the best move it is. The
 * engine that scores both moves is called the judge, since it may differ from the teacher that labelled the
 * record. */
#pragma once

#include "engine/teacher.h"
#include "stream/filter.h"

/* Reads records with a `move`, and writes each with `judge_id`, `best_score_cp`, `move_score_cp` and
 * `regret_cp`. `teacher` serves as the judge. Adds the search counts to the manifest. */
void regrets_write(struct filter *filter, struct teacher *teacher, int jobs);
