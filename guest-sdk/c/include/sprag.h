// Write Sprag activities as plain C functions.
//
//     SPRAG_STRUCT(items, (sprag_text, sku), (int64_t, count));
//
//     static sprag_fault *reserve(const items *in, int64_t *left) {
//         SPRAG_TRY(sprag_get("stock", in->sku, int64_t, left));
//         *left -= in->count;
//         return *left < 0 ? sprag_fail("out-of-stock", "too few") : sprag_set("stock", in->sku, int64_t, left);
//     }
//
//     SPRAG_ACTIVITY(reserve, items, int64_t, .summary = "Takes items out of stock.", .faults = "out-of-stock");
//
// Whatever can fail returns a fault, or NULL if it succeeded. All that these functions return lasts until the call
// ends, and is never freed by hand. In a session, keep only what you have copied with malloc.

#ifndef SPRAG_H
#define SPRAG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Values. The types that cross to a process are bool, int64_t, double, sprag_text, sprag_json, and those that
// SPRAG_STRUCT, SPRAG_LIST and SPRAG_OPTIONAL declare.

/// UTF-8 text. A NUL follows it, and it may hold others.
typedef struct {
    const char *data;
    size_t size;
} sprag_text;

/// Any value, as JSON text. An empty one is null.
typedef sprag_text sprag_json;

/// A C string as text.
sprag_text sprag_str(const char *string);
/// Text as printf would write it.
sprag_text sprag_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
/// Zeroed memory that lasts until the call ends.
void *sprag_alloc(size_t count, size_t size);

/// Declares a struct that is a JSON object, from up to 32 fields of the form (type, name).
#define SPRAG_STRUCT(name, ...)                                                                                        \
    typedef struct {                                                                                                   \
        SPRAG_EACH(SPRAG_MEMBER, name, __VA_ARGS__)                                                                    \
    } name;                                                                                                            \
    SPRAG_DESCRIBE(name, SPRAG_KIND_STRUCT,                                                                            \
                   .fields = (const sprag_field[]){SPRAG_EACH(SPRAG_FIELD, name, __VA_ARGS__){0}})

/// Declares a struct with `items` and their `count`, which is a JSON array.
#define SPRAG_LIST(name, type)                                                                                         \
    typedef struct {                                                                                                   \
        type *items;                                                                                                   \
        size_t count;                                                                                                  \
    } name;                                                                                                            \
    SPRAG_DESCRIBE(name, SPRAG_KIND_LIST, .inner = SPRAG_TYPE(type))

/// Declares a pointer to a value that may be null or missing, and is then NULL.
#define SPRAG_OPTIONAL(name, type)                                                                                     \
    typedef type *name;                                                                                                \
    SPRAG_DESCRIBE(name, SPRAG_KIND_OPTIONAL, .inner = SPRAG_TYPE(type))

// Faults.

/// Why an activity did not produce a result. Sprag discards what the call wrote to state.
typedef struct {
    /// What a `catch` matches, such as "out-of-stock".
    sprag_text name;
    sprag_text message;
    /// Details for a handler.
    sprag_json data;
    /// Whether running the activity again could succeed.
    bool retryable;
} sprag_fault;

/// A fault with a message as printf would write it.
sprag_fault *sprag_fail(const char *name, const char *format, ...) __attribute__((format(printf, 2, 3)));

/// Returns the fault of an expression, if it has one.
#define SPRAG_TRY(expression)                                                                                          \
    do {                                                                                                               \
        sprag_fault *sprag_tried = (expression);                                                                       \
        if (sprag_tried)                                                                                               \
            return sprag_tried;                                                                                        \
    } while (0)

// Activities.

/// Makes `sprag_fault *function(const input *, output *)` an activity, which processes call by its name with `-` for
/// `_`. The output starts as zeroes. Options are `.summary`, and `.faults` with spaces between their names.
#define SPRAG_ACTIVITY(function, in, out, ...)                                                                         \
    static sprag_fault *sprag_call_##function(const void *sprag_in, void *sprag_out) {                                 \
        sprag_fault *(*sprag_typed)(const in *, out *) = function;                                                     \
        return sprag_typed(sprag_in, sprag_out);                                                                       \
    }                                                                                                                  \
    __attribute__((used, retain, section("sprag_activities"))) static const sprag_activity sprag_is_##function = {     \
        #function, sprag_call_##function, SPRAG_TYPE(in), SPRAG_TYPE(out), __VA_ARGS__}

/// Asks for grants, once in a plugin: `.state`, `.settings`, `.secrets`, `.http` and `.dirs`, each with spaces between
/// its names. Asking grants nothing, but tells the operator what to grant.
#define SPRAG_NEEDS(...) const sprag_needs sprag_asked = {__VA_ARGS__}

// State, in the step's transaction. Keys are text.

/// Reads a value into `pointer`, which is left as it is if the key has none.
#define sprag_get(bucket, key, type, pointer) sprag_get_as(bucket, key, SPRAG_INTO(type, pointer))
#define sprag_set(bucket, key, type, pointer) sprag_set_as(bucket, key, SPRAG_FROM(type, pointer))
void sprag_delete(const char *bucket, sprag_text key);

typedef struct {
    sprag_text key;
    sprag_json value;
} sprag_entry;

typedef struct {
    sprag_entry *items;
    size_t count;
} sprag_entries;

/// Up to `limit` entries whose keys start with `prefix` and, unless it is NULL, sort after `after`.
sprag_entries sprag_scan(const char *bucket, sprag_text prefix, const sprag_text *after, uint32_t limit);

// The process's variables. Only an activity that a `snippet` step runs may use them.

#define sprag_get_variable(name, type, pointer) sprag_get_variable_as(name, SPRAG_INTO(type, pointer))
#define sprag_set_variable(name, type, pointer) sprag_set_variable_as(name, SPRAG_FROM(type, pointer))

// JSON text.

#define sprag_parse(json, type, pointer) sprag_read("the value", json, SPRAG_INTO(type, pointer))
#define sprag_to_json(type, pointer, json) sprag_write("the value", SPRAG_FROM(type, pointer), json)

// The step, settings and the log.

typedef struct {
    sprag_text process, instance, id;
    /// Counts from 1.
    uint32_t attempt;
    /// Stays the same whenever the same work is tried again: send it with outside requests.
    sprag_text idempotency_key;
} sprag_step_info;

sprag_step_info sprag_step(void);
/// A setting or secret that the operator gave this component, or NULL.
const char *sprag_setting(const char *name);

typedef enum { SPRAG_DEBUG, SPRAG_INFO, SPRAG_WARN, SPRAG_ERROR } sprag_level;
void sprag_log(sprag_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

// HTTP, to the origins that the component is granted.

typedef struct {
    sprag_text name, value;
} sprag_header;

typedef struct {
    /// GET, unless there is a body.
    const char *method;
    const char *url;
    /// Names and values in turn, up to the first NULL.
    const char *headers[33];
    /// Any bytes.
    sprag_text body;
} sprag_request;

typedef struct {
    uint16_t status;
    /// With their names in lower case.
    sprag_header *headers;
    size_t header_count;
    sprag_text body;
} sprag_response;

/// Sends a request. A status of 400 or more is the fault `http-NNN`, with the response filled in all the same.
sprag_fault *sprag_http(sprag_request request, sprag_response *response);

// What the macros expand to.

typedef struct sprag_type sprag_type;

typedef struct {
    const char *name;
    size_t offset;
    const sprag_type *type;
} sprag_field;

struct sprag_type {
    enum {
        SPRAG_KIND_BOOL,
        SPRAG_KIND_INTEGER,
        SPRAG_KIND_NUMBER,
        SPRAG_KIND_TEXT,
        SPRAG_KIND_JSON,
        SPRAG_KIND_STRUCT,
        SPRAG_KIND_LIST,
        SPRAG_KIND_OPTIONAL,
    } kind;
    size_t size;
    const sprag_field *fields;
    const sprag_type *inner;
};

typedef struct {
    const char *name;
    sprag_fault *(*call)(const void *, void *);
    const sprag_type *input, *output;
    const char *summary, *faults;
} sprag_activity;

typedef struct {
    const char *state, *settings, *secrets, *http, *dirs;
} sprag_needs;

sprag_fault *sprag_read(const char *what, sprag_json json, const sprag_type *type, void *value);
sprag_fault *sprag_write(const char *what, const sprag_type *type, const void *value, sprag_json *json);
sprag_fault *sprag_get_as(const char *bucket, sprag_text key, const sprag_type *type, void *value);
sprag_fault *sprag_set_as(const char *bucket, sprag_text key, const sprag_type *type, const void *value);
sprag_fault *sprag_get_variable_as(const char *name, const sprag_type *type, void *value);
sprag_fault *sprag_set_variable_as(const char *name, const sprag_type *type, const void *value);

#define SPRAG_TYPE(type) (&sprag_type_of_##type)
#define SPRAG_INTO(type, pointer)                                                                                      \
    SPRAG_TYPE(type), (type *) { pointer }
#define SPRAG_FROM(type, pointer)                                                                                      \
    SPRAG_TYPE(type), (const type *) { pointer }
#define SPRAG_DESCRIBE(name, ...)                                                                                      \
    __attribute__((unused)) static const sprag_type sprag_type_of_##name = {SPRAG_KIND(name, __VA_ARGS__)}
#define SPRAG_KIND(name, which, ...) .kind = which, .size = sizeof(name), __VA_ARGS__
#define SPRAG_MEMBER(owner, type, name) type name;
#define SPRAG_FIELD(owner, type, name) {#name, offsetof(owner, name), SPRAG_TYPE(type)},

// Each scan of SPRAG_NEXT's result takes one more field.
#define SPRAG_EACH(each, owner, ...)                                                                                   \
    SPRAG_SCAN(SPRAG_SCAN(SPRAG_SCAN(SPRAG_SCAN(SPRAG_NEXT(each, owner, __VA_ARGS__)))))
#define SPRAG_NEXT(each, owner, field, ...)                                                                            \
    SPRAG_APPLY(each, owner, SPRAG_SAME field) __VA_OPT__(SPRAG_AGAIN SPRAG_LATER(each, owner, __VA_ARGS__))
#define SPRAG_APPLY(each, ...) each(__VA_ARGS__)
#define SPRAG_AGAIN() SPRAG_NEXT
#define SPRAG_LATER ()
#define SPRAG_SAME(...) __VA_ARGS__
#define SPRAG_ONCE(...) __VA_ARGS__
#define SPRAG_TWICE(...) SPRAG_ONCE(SPRAG_ONCE(__VA_ARGS__))
#define SPRAG_SCAN(...) SPRAG_TWICE(SPRAG_TWICE(SPRAG_TWICE(__VA_ARGS__)))

SPRAG_DESCRIBE(bool, SPRAG_KIND_BOOL);
SPRAG_DESCRIBE(int64_t, SPRAG_KIND_INTEGER);
SPRAG_DESCRIBE(double, SPRAG_KIND_NUMBER);
SPRAG_DESCRIBE(sprag_text, SPRAG_KIND_TEXT);
SPRAG_DESCRIBE(sprag_json, SPRAG_KIND_JSON);

#endif
