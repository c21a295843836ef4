// What the SDK's files share.

#ifndef SPRAG_INTERNAL_H
#define SPRAG_INTERNAL_H

#include <stdarg.h>

#include "sprag.h"

/// Has memory from malloc freed when the call ends.
void *sprag_own(void *memory);
void sprag_free_owned(void);
/// Like realloc, but it ends the call when there is no memory.
void *sprag_grow(void *memory, size_t size);
sprag_text sprag_vformat(const char *format, va_list values);

/// Text in the making.
typedef struct {
    char *data;
    size_t size, room;
} sprag_buffer;

void sprag_put(sprag_buffer *out, const char *data, size_t size);
void sprag_put_string(sprag_buffer *out, const char *string);
sprag_text sprag_finish(sprag_buffer *out);

/// Writes text as a JSON string.
void sprag_put_quoted(sprag_buffer *out, sprag_text text);
void sprag_put_schema(sprag_buffer *out, const sprag_type *type);

/// Any list, as SPRAG_LIST lays it out.
typedef struct {
    char *items;
    size_t count;
} sprag_list;

// These have the layouts of the component model's canonical ABI.

typedef struct {
    bool is_some;
    sprag_text text;
} sprag_abi_option;

typedef struct {
    sprag_text name, message;
    sprag_abi_option data;
    bool retryable;
} sprag_abi_fault;

#endif
