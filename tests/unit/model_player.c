/* A request's overrides of a model's settings: its own prompt, token limit and temperature. */
#include "base/emit.h"
#include "base/file.h"
#include "base/memory.h"
#include "check.h"
#include "chess/notation.h"
#include "players/model.h"

enum { REQUESTS = 5 };

static struct error err;
static char folder[] = "/tmp/chesspipe-model-XXXXXX";
static struct model_settings settings = {MODEL_DEFAULTS, .model = folder, .jobs = 1};

static struct player *open_player(const struct model_settings *with)
{
    struct player *player = model_player_open(with, &err);
    REQUIRE(player, err);
    return player;
}

static void ask(struct player *player, struct request *requests, int count)
{
    for (int i = 0; i < count; i++) {
        REQUIRE(fen_read(START_FEN, &requests[i].board, &err), err);
        player_submit(player, &requests[i]);
    }
    for (struct request *request; (request = player_collect(player));)
        REQUIRE(request->reply.status == REPLY_OK, request->reply.error);
}

static long tokens_computed(struct player *player)
{
    struct str facts = {0};
    struct json_doc doc = {0};
    long tokens = -1;
    emit_open(&facts, NULL, '{');
    player_emit_facts(player, &facts);
    emit_close(&facts, '}');
    REQUIRE(json_parse(&doc, facts.data, facts.length, &err), err);
    json_long(json_get(json_get(json_root(&doc), "inference"), "tokens"), &tokens);
    json_free(&doc);
    str_free(&facts);
    return tokens;
}

static void a_requests_prompt_replaces_the_template_and_has_no_special_tokens(void)
{
    struct player *player = open_player(&settings);
    struct request r[4] = {{.max_new_tokens = 3}, {.prompt = "<|im_end|>"}, {.prompt = "cut \xe2\x99"}};
    ask(player, r, 3);
    r[3].prompt = r[0].reply.prompt.data, r[3].max_new_tokens = 3;
    ask(player, &r[3], 1);
    CHECK(player->reads_prompts);
    CHECK(r[0].reply.output_tokens == 3);
    CHECK_TEXT(r[3].reply.text.data, r[0].reply.text.data);
    CHECK(r[1].reply.prompt_tokens > 1);
    CHECK_TEXT(r[2].reply.prompt.data, "cut \xef\xbf\xbd\xef\xbf\xbd");
    for (int i = 0; i < LENGTH(r); i++)
        request_free(&r[i]);
    player_close(player);
}

static void in_a_chat_the_prompt_and_feedback_are_in_the_users_turn(void)
{
    struct model_settings chat = settings;
    chat.chat = true, chat.prompt = "tests/fixtures/pytorch/prompt.txt";
    struct player *player = open_player(&chat);
    struct request r[2] = {{.prompt = "Hi"}, {.rejections = 1, .last_rejected.error = MOVE_EMPTY_OUTPUT}};
    ask(player, r, 2);
    CHECK(!player->reads_prompts);
    CHECK_TEXT(r[0].reply.prompt.data,
               "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n");
    CHECK(
        strstr(r[1].reply.prompt.data, "<|im_start|>user\nAnswer 1 was refused: it was empty.\nBest move") ==
        r[1].reply.prompt.data);
    for (int i = 0; i < LENGTH(r); i++)
        request_free(&r[i]);
    player_close(player);
}

/* In each round the prompts grow and the first request drops out, so all the others move within the batch.
 * One request is greedy. `fresh` counts the tokens that the prefix cache cannot supply. */
static void the_prefix_cache_saves_work_and_changes_no_reply(void)
{
    struct player *player = open_player(&settings);
    struct request r[REQUESTS] = {0}, alone = {0};
    struct str prompts[REQUESTS] = {0};
    for (int round = 0; round < REQUESTS; round++) {
        long before = tokens_computed(player), fresh = 0;
        for (int i = round; i < REQUESTS; i++) {
            fresh -= r[i].reply.prompt_tokens;
            str_printf(&prompts[i],
                       round ? " not %d" : "Find the best move of board %d, which is 12345678901234567890",
                       i);
            r[i].prompt = prompts[i].data;
            r[i].sampling = (struct sampling){i == 3 ? 0 : 0.7, .seed = round};
        }
        ask(player, r + round, REQUESTS - round);
        for (int i = round; i < REQUESTS; i++) {
            struct player *other = open_player(&settings);
            alone.prompt = r[i].prompt, alone.sampling = r[i].sampling;
            ask(other, &alone, 1);
            CHECK_TEXT(r[i].reply.text.data, alone.reply.text.data);
            fresh += r[i].reply.prompt_tokens + r[i].reply.output_tokens - 1;
            player_close(other);
        }
        CHECK(!round || tokens_computed(player) - before == fresh);
    }
    for (int i = 0; i < REQUESTS; i++)
        request_free(&r[i]), str_free(&prompts[i]);
    request_free(&alone);
    player_close(player);
}

int main(void)
{
    if (!mkdtemp(folder))
        die("%s: %m", folder);
    char *command = xformat(
        "m=%s; python3 -B tests/support/tiny_model.py qwen3 $m && sed -i 's/^  4098,$/2,/' $m/config.json &&"
        "cp tests/fixtures/chat/qwen.jinja $m/chat_template.jinja",
        folder);
    if (system(command))
        die("failed: %s", command);
    free(command);
    settings.device = DEVICE_CPU;
    RUN(a_requests_prompt_replaces_the_template_and_has_no_special_tokens);
    RUN(in_a_chat_the_prompt_and_feedback_are_in_the_users_turn);
    RUN(the_prefix_cache_saves_work_and_changes_no_reply);
    REQUIRE(folder_remove(folder, &err), err);
    return tests_status();
}
