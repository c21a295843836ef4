#include <assert.h>
#include <math.h>
#include <sprag.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

SPRAG_NEEDS(.state = "a", .settings = "region");

SPRAG_LIST(integers, int64_t);
SPRAG_LIST(texts, sprag_text);
SPRAG_OPTIONAL(maybe_integer, int64_t);
SPRAG_STRUCT(sum, (integers, terms), (maybe_integer, extra));

static sprag_fault *echo(const sprag_json *in, sprag_json *out) {
    *out = *in;
    return NULL;
}
SPRAG_ACTIVITY(echo, sprag_json, sprag_json);

static sprag_fault *add(const sum *in, int64_t *out) {
    *out = in->extra ? *in->extra : 0;
    for (size_t index = 0; index < in->terms.count; index++)
        *out += in->terms.items[index];
    return NULL;
}
SPRAG_ACTIVITY(add, sum, int64_t, .summary = "Adds integers.");

static sprag_fault *shout(const sprag_text *in, sprag_text *out) {
    char *text = memcpy(sprag_alloc(in->size + 2, 1), in->data, in->size);
    text[in->size] = '!';
    *out = (sprag_text){text, in->size + 1};
    return NULL;
}
SPRAG_ACTIVITY(shout, sprag_text, sprag_text);

static sprag_fault *tally(const sprag_text *key, int64_t *count) {
    SPRAG_TRY(sprag_get("a", *key, int64_t, count));
    *count += 1;
    return sprag_set("a", *key, int64_t, count);
}
SPRAG_ACTIVITY(tally, sprag_text, int64_t);

static sprag_fault *list_keys(const sprag_text *prefix, texts *keys) {
    sprag_delete("a", sprag_str("gone"));
    keys->items = sprag_alloc(100, sizeof(sprag_text));
    for (sprag_entries page = sprag_scan("a", *prefix, NULL, 7); page.count > 0;
         page = sprag_scan("a", *prefix, &keys->items[keys->count - 1], 7))
        for (size_t index = 0; index < page.count; index++)
            keys->items[keys->count++] = page.items[index].key;
    return NULL;
}
SPRAG_ACTIVITY(list_keys, sprag_text, texts);

static sprag_fault *refuse(const sprag_json *in, sprag_json *out) {
    sprag_fault *fault = sprag_fail("out-of-stock", "only %d left", 3);
    fault->data = sprag_str("{\"left\": 3}");
    fault->retryable = true;
    return fault;
}
SPRAG_ACTIVITY(refuse, sprag_json, sprag_json, .faults = "out-of-stock");

__attribute__((noinline)) static void explode(size_t size) { assert(size == 0 && "the fuse is lit"); }

static sprag_fault *crash(const sprag_json *in, sprag_json *out) {
    explode(in->size);
    return NULL;
}
SPRAG_ACTIVITY(crash, sprag_json, sprag_json);

static sprag_fault *info(const sprag_json *in, texts *out) {
    sprag_step_info step = sprag_step();
    sprag_log(SPRAG_WARN, "attempt %u", step.attempt);
    sprag_text all[] = {step.process, step.instance, step.id, step.idempotency_key, sprag_str(sprag_setting("region"))};
    *out = (texts){memcpy(sprag_alloc(1, sizeof all), all, sizeof all), 5};
    return NULL;
}
SPRAG_ACTIVITY(info, sprag_json, texts);

static sprag_fault *draw(const sprag_json *in, double *out) {
    *out = rand() / 7.0;
    return NULL;
}
SPRAG_ACTIVITY(draw, sprag_json, double);

static sprag_fault *post(const sprag_text *url, sprag_json *out) {
    sprag_request request = {
        .url = url->data,
        .headers = {"Authorization", sprag_setting("key"), "Content-Type", "application/json"},
        .body = sprag_str("{\"n\":1}"),
    };
    sprag_response response;
    SPRAG_TRY(sprag_http(request, &response));
    return sprag_parse(response.body, sprag_json, out);
}
SPRAG_ACTIVITY(post, sprag_text, sprag_json);

static sprag_fault *twice(const sprag_json *in, sprag_json *out) {
    int64_t n = 0;
    SPRAG_TRY(sprag_get_variable("n", int64_t, &n));
    n *= 2;
    return sprag_set_variable("n", int64_t, &n);
}
SPRAG_ACTIVITY(twice, sprag_json, sprag_json);

static sprag_fault *not_a_number(const sprag_json *in, double *out) {
    *out = NAN;
    return NULL;
}
SPRAG_ACTIVITY(not_a_number, sprag_json, double);

static sprag_fault *count(const sprag_json *in, int64_t *out) {
    static int64_t calls;
    *out = ++calls;
    return NULL;
}
SPRAG_ACTIVITY(count, sprag_json, int64_t);

static sprag_fault *hog(const sprag_json *in, int64_t *out) {
    *out = *(unsigned char *)sprag_alloc(512, 1 << 20);
    return NULL;
}
SPRAG_ACTIVITY(hog, sprag_json, int64_t);

static sprag_fault *leave_open(const sprag_text *in, sprag_json *out) {
    static FILE *file;
    file = fopen(in->data, "w");
    if (file) {
        fprintf(file, "%.1Lf", 1.5L);
    }
    return NULL;
}
SPRAG_ACTIVITY(leave_open, sprag_text, sprag_json);

static sprag_fault *typed(const sprag_json *in, int64_t *out) {
    *out = *(const unsigned char *)sprag_setting("absent");
    return NULL;
}
SPRAG_ACTIVITY(typed, sprag_json, int64_t);
