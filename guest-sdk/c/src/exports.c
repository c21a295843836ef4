// The component's exports.

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "internal.h"

#define EXPORT(prefix, name) __attribute__((export_name(prefix "sprag:activity/activities@1.0.0#" name)))

// The linker gathers every SPRAG_ACTIVITY between these two.
extern const sprag_activity __start_sprag_activities[], __stop_sprag_activities[];
#define EACH_ACTIVITY(each)                                                                                            \
    for (const sprag_activity *each = __start_sprag_activities; each < __stop_sprag_activities; each++)

__attribute__((weak)) extern const sprag_needs sprag_asked;

typedef struct {
    bool is_fault;
    union {
        sprag_json result;
        sprag_abi_fault fault;
    };
} run_result;

static sprag_text name_of(const sprag_activity *activity) {
    size_t size = strlen(activity->name);
    char *name = memcpy(sprag_alloc(size + 1, 1), activity->name, size + 1);
    for (char *gap = name; (gap = strchr(gap, '_'));)
        *gap = '-';
    return (sprag_text){name, size};
}

/// Writes a member whose value is a list of the words in `words`.
static void put_words(sprag_buffer *out, const char *key, const char *words) {
    sprag_put_string(out, key);
    sprag_put_string(out, ":[");
    const char *word = words ? words + strspn(words, " ,") : "";
    while (*word) {
        size_t size = strcspn(word, " ,");
        sprag_put_quoted(out, (sprag_text){word, size});
        word += size + strspn(word + size, " ,");
        sprag_put(out, ",", *word != 0);
    }
    sprag_put_string(out, "]");
}

EXPORT("", "describe") const sprag_json *sprag_describe(void) {
    static sprag_json manifest;
    sprag_buffer out = {0};
    sprag_put_string(&out, "{\"activities\":{");
    EACH_ACTIVITY(activity) {
        sprag_put(&out, ",", activity > __start_sprag_activities);
        sprag_put_quoted(&out, name_of(activity));
        put_words(&out, ":{\"faults\"", activity->faults);
        if (activity->summary) {
            sprag_put_string(&out, ",\"summary\":");
            sprag_put_quoted(&out, sprag_str(activity->summary));
        }
        sprag_put_string(&out, ",\"input\":");
        sprag_put_schema(&out, activity->input);
        sprag_put_string(&out, ",\"output\":");
        sprag_put_schema(&out, activity->output);
        sprag_put_string(&out, "}");
    }
    sprag_needs needs = &sprag_asked ? sprag_asked : (sprag_needs){0};
    put_words(&out, "},\"needs\":{\"state\"", needs.state);
    put_words(&out, ",\"settings\"", needs.settings);
    put_words(&out, ",\"secrets\"", needs.secrets);
    put_words(&out, ",\"http\"", needs.http);
    put_words(&out, ",\"dirs\"", needs.dirs);
    sprag_put_string(&out, "}}");
    manifest = sprag_finish(&out);
    return &manifest;
}

static sprag_fault *call(const char *name, sprag_json input, sprag_json *result) {
    EACH_ACTIVITY(activity) {
        if (strcmp(name_of(activity).data, name) != 0)
            continue;
        void *in = sprag_alloc(1, activity->input->size), *out = sprag_alloc(1, activity->output->size);
        SPRAG_TRY(sprag_read("the input", input, activity->input, in));
        SPRAG_TRY(activity->call(in, out));
        return sprag_write("the result", activity->output, out, result);
    }
    return sprag_fail("invalid-data", "the plugin has no activity `%s`", name);
}

EXPORT("", "run") const run_result *sprag_run(char *name, size_t name_size, char *input, size_t input_size) {
    static run_result done;
    sprag_fault *fault = call(sprag_own(name), (sprag_json){sprag_own(input), input_size}, &done.result);
    // As a program's exit would.
    if (fflush(NULL) != 0 && !fault)
        fault = sprag_fail("io-error", "a file that was left open cannot be written: %s", strerror(errno));
    done.is_fault = fault != NULL;
    if (fault)
        done.fault =
            (sprag_abi_fault){fault->name, fault->message, {fault->data.size > 0, fault->data}, fault->retryable};
    return &done;
}

// The host calls this once it has copied the result.
EXPORT("cabi_post_", "run") void sprag_after_run(const run_result *done) { sprag_free_owned(); }
