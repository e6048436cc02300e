#include "tree/tree_record.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/options.h"
#include "base/version_check.h"
#include "chess/notation.h"

static void emit_rounded(struct str *out, const char *key, double value)
{
    emit_double(out, key, to_five_places(value));
}

static void emit_expansion(const struct tree *tree, const struct tree_node *parent, struct str *out)
{
    static const char *const keys[] = {"priors", "wins", "losses"};
    const struct tree_node *children = tree->nodes + parent->first_child;
    struct str moves = {0};
    for (int i = 0; i < parent->children; i++)
        str_printf(&moves, "%s%s", i ? " " : "", uci_of(children[i].move).text);
    emit_open(out, NULL, '{');
    emit_long(out, "node", parent - tree->nodes);
    emit_string(out, "moves", moves.data);
    for (int k = 0; k < LENGTH(keys); k++) {
        emit_open(out, keys[k], '[');
        for (const struct tree_node *c = children; c < children + parent->children; c++)
            emit_rounded(out, NULL, (float[]){c->prior, c->wdl.win, c->wdl.loss}[k]);
        emit_close(out, ']');
    }
    emit_close(out, '}');
    str_free(&moves);
}

static void emit_tree(const struct tree *tree, struct str *out)
{
    emit_open(out, "tree", '{');
    emit_choice(out, "unvisited", UNVISITED_WORDS, tree->unvisited);
    emit_double(out, "c_puct", tree->c_puct);
    emit_long(out, "depth_limit", tree->depth_limit);
    emit_rounded(out, "win", tree->nodes[0].wdl.win);
    emit_rounded(out, "loss", tree->nodes[0].wdl.loss);
    emit_open(out, "expansions", '[');
    for (const int *leaf = tree->descents; leaf < tree->descents + tree->descent_count; leaf++)
        if (tree->nodes[*leaf].children)
            emit_expansion(tree, &tree->nodes[*leaf], out);
    emit_close(out, ']');
    emit_open(out, "terminal", '[');
    for (int i = 0; i < tree->node_count; i++)
        if (tree->nodes[i].terminal)
            emit_long(out, NULL, i);
    emit_close(out, ']');
    emit_open(out, "descents", '[');
    for (int i = 0; i < tree->descent_count; i++)
        emit_long(out, NULL, tree->descents[i]);
    emit_close(out, ']');
    emit_close(out, '}');
}

static void emit_snapshot(const struct snapshot *s, struct str *out)
{
    int moves = snapshot_children(s, 0);
    emit_open(out, NULL, '{');
    emit_long(out, "nodes", s->node_count);
    emit_string(out, "best", uci_of(s->tree->nodes[snapshot_best(s)].move).text);
    emit_open(out, "q", '[');
    for (int i = 1; i <= moves; i++)
        emit_rounded(out, NULL, snapshot_q(s, i));
    emit_close(out, ']');
    emit_open(out, "visits", '[');
    for (int i = 1; i <= moves; i++)
        emit_long(out, NULL, s->edges[i].visits);
    emit_close(out, ']');
    emit_close(out, '}');
}

void tree_emit(const struct tree *tree, struct str *out)
{
    emit_long(out, "tree_version", TREE_VERSION);
    emit_tree(tree, out);

    int *best = xcalloc(tree->expansions, sizeof *best);
    struct snapshot s = {0};
    emit_open(out, "snapshots", '[');
    for (snapshot_begin(&s, tree); snapshot_advance(&s); best[s.step] = snapshot_best(&s))
        emit_snapshot(&s, out);
    emit_close(out, ']');

    /* The snapshot is now the final tree. */
    emit_open(out, "halt_rewards", '[');
    for (int t = 0; t < tree->expansions; t++)
        emit_rounded(out, NULL, snapshot_q(&s, best[t]));
    emit_close(out, ']');
    snapshot_free(&s);
    free(best);
}

static bool read_probability(struct json value, float *probability)
{
    double number = NAN;
    json_double(value, &number);
    *probability = (float)number;
    return number >= 0 && number <= 1;
}

static bool read_wdl(struct json win, struct json loss, struct wdl *wdl)
{
    return read_probability(win, &wdl->win) && read_probability(loss, &wdl->loss) &&
           wdl->win + wdl->loss < 1.001;
}

/* Reads a whole number from 0 to count - 1. */
static bool read_index(struct json value, int count, int *index)
{
    long number = -1;
    json_long(value, &number);
    *index = (int)number;
    return number >= 0 && number < count;
}

static bool read_expansion(struct json expansion, struct tree *tree, struct error *err)
{
    int leaf, count = 0;
    if (!read_index(json_get(expansion, "node"), tree->node_count, &leaf) || tree->nodes[leaf].children ||
        tree->nodes[leaf].depth >= tree->depth_limit)
        return fail(err, "node is not a leaf above the depth limit");
    char moves[6 * MAX_MOVES] = "", *rest = moves;
    json_chars(json_get(expansion, "moves"), moves, sizeof moves);
    struct json prior = json_first(json_get(expansion, "priors")),
                win = json_first(json_get(expansion, "wins")),
                loss = json_first(json_get(expansion, "losses"));
    struct tree_node children[MAX_MOVES];
    for (char *move; (move = strsep(&rest, " ")); count++) {
        struct tree_node *child = &children[count];
        *child = (struct tree_node){0};
        if (count == MAX_MOVES - 1 || !uci_move_parse(move, strlen(move), &child->move))
            return fail(err, "moves is not a list of moves");
        for (const struct tree_node *earlier = children; earlier < child; earlier++)
            if (same_move(earlier->move, child->move))
                return fail(err, "%s is listed twice", move);
        if (!read_probability(prior, &child->prior) || !read_wdl(win, loss, &child->wdl))
            return fail(err, "%s lacks a prior, a win or a loss from 0 to 1", move);
        prior = json_next(prior), win = json_next(win), loss = json_next(loss);
    }
    tree_expand(tree, leaf, children, count);
    return true;
}

/* Each descent must end at a node that exists by then, and the descents must reach the expanded nodes in the
 * order of their expansion. */
static bool read_descents(struct json descents, struct tree *tree)
{
    int created = 1, leaf;
    for (struct json d = json_first(descents); d.doc; d = json_next(d)) {
        if (!read_index(d, created, &leaf) ||
            (tree->nodes[leaf].children && tree->nodes[leaf].first_child != created))
            return false;
        created += tree->nodes[leaf].children;
        tree_add_descent(tree, leaf);
    }
    return created == tree->node_count;
}

static bool read_settings(struct json json, struct tree *tree)
{
    char word[8] = "";
    json_chars(json_get(json, "unvisited"), word, sizeof word);
    return (tree->unvisited = choice_index(UNVISITED_WORDS, word)) >= 0 &&
           json_double(json_get(json, "c_puct"), &tree->c_puct) && tree->c_puct >= 0 && tree->c_puct <= 1e6 &&
           read_index(json_get(json, "depth_limit"), TREE_MAX_DEPTH + 1, &tree->depth_limit);
}

static bool read_tree(struct json json, struct tree *tree, struct error *err)
{
    struct wdl root;
    if (!read_settings(json, tree) || !read_wdl(json_get(json, "win"), json_get(json, "loss"), &root))
        return fail(err, "unvisited, c_puct, depth_limit, win or loss is missing or out of range");
    tree_begin(tree, root);
    struct json expansions = json_get(json, "expansions");
    if (!json_count(expansions) || json_count(expansions) > TREE_MAX_EXPANSIONS)
        return fail(err, "needs 1 to %d expansions", TREE_MAX_EXPANSIONS);
    for (struct json e = json_first(expansions); e.doc; e = json_next(e))
        if (!read_expansion(e, tree, err))
            return fail_in(err, "expansion %d", tree->expansions + 1);
    int node;
    for (struct json t = json_first(json_get(json, "terminal")); t.doc; t = json_next(t)) {
        if (!read_index(t, tree->node_count, &node) || tree->nodes[node].children)
            return fail(err, "terminal is not a list of leaves");
        tree->nodes[node].terminal = true;
    }
    return read_descents(json_get(json, "descents"), tree) ||
           fail(err, "descents do not agree with the expansions");
}

bool tree_read(struct record *record, struct tree *tree)
{
    long version = 0;
    if (!json_present(record_get(record, "tree")))
        return fail(&record->bad, "no tree; tree-grow adds one");
    if (!json_long(record_get(record, "tree_version"), &version))
        return fail(&record->bad, "tree_version is missing");
    if (!version_check("tree_version", version, TREE_VERSION, &record->bad))
        return false;
    return read_tree(record_get(record, "tree"), tree, &record->bad) || fail_in(&record->bad, "tree");
}
