// Memory that lasts for one call, text, and randomness.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "internal.h"

static void **owned;
static size_t owned_count, owned_room;

void *sprag_grow(void *memory, size_t size) {
    void *grown = realloc(memory, size ? size : 1);
    if (!grown)
        abort();
    return grown;
}

void *sprag_own(void *memory) {
    if (owned_count == owned_room) {
        owned_room = owned_room ? owned_room * 2 : 16;
        owned = (void **)sprag_grow((void *)owned, owned_room * sizeof(void *));
    }
    return owned[owned_count++] = memory;
}

void sprag_free_owned(void) {
    while (owned_count > 0)
        free(owned[--owned_count]);
}

void *sprag_alloc(size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        abort();
    return sprag_own(memset(sprag_grow(NULL, bytes), 0, bytes));
}

// The host puts what it hands over here. One byte more makes each string a C string too.
__attribute__((export_name("cabi_realloc"))) void *cabi_realloc(void *old, size_t old_size, size_t align, size_t size) {
    char *memory = sprag_grow(old, size + 1);
    memory[size] = 0;
    return memory;
}

void sprag_put(sprag_buffer *out, const char *data, size_t size) {
    if (size >= out->room - out->size) {
        out->room = (out->size + size) / 2 * 3 + 64;
        out->data = sprag_grow(out->data, out->room);
    }
    memcpy(out->data + out->size, data, size);
    out->size += size;
}

void sprag_put_string(sprag_buffer *out, const char *string) { sprag_put(out, string, strlen(string)); }

sprag_text sprag_finish(sprag_buffer *out) {
    sprag_put(out, "", 1);
    return (sprag_text){sprag_own(out->data), out->size - 1};
}

sprag_text sprag_str(const char *string) { return (sprag_text){string ? string : "", string ? strlen(string) : 0}; }

sprag_text sprag_vformat(const char *format, va_list values) {
    char *text;
    int size = vasprintf(&text, format, values);
    if (size < 0)
        abort();
    return (sprag_text){sprag_own(text), size};
}

sprag_text sprag_format(const char *format, ...) {
    va_list values;
    va_start(values, format);
    sprag_text text = sprag_vformat(format, values);
    va_end(values);
    return text;
}

sprag_fault *sprag_fail(const char *name, const char *format, ...) {
    sprag_fault *fault = sprag_alloc(1, sizeof *fault);
    va_list values;
    va_start(values, format);
    *fault = (sprag_fault){.name = sprag_str(name), .message = sprag_vformat(format, values)};
    va_end(values);
    return fault;
}

// Every call is a fresh program, in which rand() and random() would give the same numbers each time. The linker puts
// these in their place, which seed them unless the plugin has.
#define SEEDED(type, draw, seed)                                                                                       \
    type __real_##draw(void);                                                                                          \
    void __real_##seed(unsigned);                                                                                      \
    static bool draw##_is_seeded;                                                                                      \
    void __wrap_##seed(unsigned value) {                                                                               \
        draw##_is_seeded = true;                                                                                       \
        __real_##seed(value);                                                                                          \
    }                                                                                                                  \
    type __wrap_##draw(void) {                                                                                         \
        unsigned value;                                                                                                \
        if (!draw##_is_seeded && getentropy(&value, sizeof value) == 0)                                                \
            __wrap_##seed(value);                                                                                      \
        return __real_##draw();                                                                                        \
    }

SEEDED(int, rand, srand)
SEEDED(long, random, srandom)
