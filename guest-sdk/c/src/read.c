// JSON to typed values. The text may come from a server, so none of it is trusted.

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

typedef struct {
    const char *at, *end;
    /// Once something does not fit: why, and where.
    const char *why, *place;
} reader;

static bool refuse(reader *in, const char *why) {
    in->why = why;
    return false;
}

static char peek(reader *in) {
    while (in->at < in->end && (*in->at == ' ' || *in->at == '\n' || *in->at == '\r' || *in->at == '\t'))
        in->at++;
    return (char)(in->at < in->end ? *in->at : 0);
}

static bool eat(reader *in, const char *word) {
    size_t size = strlen(word);
    bool is_there = peek(in) && size <= (size_t)(in->end - in->at) && memcmp(in->at, word, size) == 0;
    in->at += is_there ? size : 0;
    return is_there;
}

/// Passes over one value, and gives its text.
static bool skip(reader *in, sprag_text *text) {
    size_t depth = 0;
    bool is_quoted = false;
    peek(in);
    const char *start = in->at;
    for (; in->at < in->end; in->at++) {
        char next = *in->at;
        if (is_quoted) {
            in->at += next == '\\' && in->at + 1 < in->end;
            is_quoted = next != '"';
        } else if (depth == 0 && strchr(",:]} \n\r\t", next)) {
            break;
        } else {
            is_quoted = next == '"';
            depth += (next == '[' || next == '{') - (next == ']' || next == '}');
        }
    }
    *text = (sprag_text){start, in->at - start};
    return (text->size > 0 && depth == 0 && !is_quoted) || refuse(in, "it is not JSON");
}

static sprag_text copy(sprag_text text) {
    return (sprag_text){memcpy(sprag_alloc(text.size + 1, 1), text.data, text.size), text.size};
}

/// The four hexadecimal digits of an escape, or -1.
static long unit(const char *digits, const char *end) {
    char four[5] = {0};
    if (end - digits < 4 || strspn(memcpy(four, digits, 4), "0123456789abcdefABCDEF") != 4)
        return -1;
    return strtol(four, NULL, 16);
}

/// Writes the character of a \u escape, or of a pair of them, as UTF-8. Returns the end of the escape, or NULL.
static const char *put_escaped(const char *digits, const char *end, char **out) {
    long code = unit(digits, end);
    digits += 4;
    if (code >> 10 == 0x36 && end - digits >= 6 && digits[0] == '\\' && unit(digits + 2, end) >> 10 == 0x37) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (unit(digits + 2, end) & 0x3ff));
        digits += 6;
    }
    if (code < 0 || code >> 11 == 0x1b)
        return NULL;
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *(*out)++ = (char)(more ? 0xff80 >> more | code >> 6 * more : code);
    while (more-- > 0)
        *(*out)++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return digits;
}

static bool read_text(reader *in, sprag_text *text) {
    static const char escapes[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    sprag_text raw;
    if (peek(in) != '"' || !skip(in, &raw))
        return refuse(in, "expected a string");
    char *start = sprag_alloc(raw.size, 1), *out = start;
    for (const char *at = raw.data + 1, *end = raw.data + raw.size - 1; at < end;) {
        if (*at != '\\') {
            *out++ = *at++;
            continue;
        }
        const char *escape = memchr(escapes, at[1], sizeof escapes - 1);
        if (escape)
            *out++ = meanings[escape - escapes];
        at = escape ? at + 2 : at[1] == 'u' ? put_escaped(at + 2, end, &out) : NULL;
        if (!at)
            return refuse(in, "it has a broken escape");
    }
    *text = (sprag_text){start, out - start};
    return true;
}

static bool read_number(reader *in, double *value) {
    sprag_text raw;
    char *end, first = peek(in);
    if ((first != '-' && (first < '0' || first > '9')) || !skip(in, &raw))
        return refuse(in, "expected a number");
    *value = strtod(copy(raw).data, &end);
    return (!*end && isfinite(*value)) || refuse(in, "expected a number that a double can hold");
}

static bool read_integer(reader *in, int64_t *value) {
    reader whole = *in;
    int sign = eat(in, "-") ? -1 : 1;
    const char *first = peek(in) ? in->at : NULL;
    for (*value = 0; in->at < in->end && *in->at >= '0' && *in->at <= '9'; in->at++)
        if (__builtin_mul_overflow(*value, 10, value) || __builtin_add_overflow(*value, sign * (*in->at - '0'), value))
            return refuse(in, "expected an integer of 64 bits");
    if (first && in->at > first && (in->at == in->end || !strchr(".eE", *in->at)))
        return true;
    // A whole number may be written as 2.0.
    double number;
    *in = whole;
    if (!read_number(in, &number) || number != trunc(number) || fabs(number) >= 0x1p53)
        return refuse(in, "expected an integer");
    *value = (int64_t)number;
    return true;
}

static bool read_value(reader *in, const sprag_type *type, void *value);

static bool read_list(reader *in, const sprag_type *item, sprag_list *list) {
    if (!eat(in, "["))
        return refuse(in, "expected a list");
    reader ahead = *in;
    sprag_text passed;
    for (list->count = 0; !eat(&ahead, "]"); list->count++)
        if ((list->count > 0 && !eat(&ahead, ",")) || !skip(&ahead, &passed))
            return refuse(in, "it is not JSON");
    list->items = sprag_alloc(list->count, item->size);
    for (size_t index = 0; index < list->count; index++, eat(in, ",")) {
        if (!read_value(in, item, list->items + index * item->size)) {
            in->place = sprag_format("[%zu]%s", index, in->place).data;
            return false;
        }
    }
    return eat(in, "]") || refuse(in, "it is not JSON");
}

static bool read_struct(reader *in, const sprag_field *fields, char *value) {
    uint64_t seen = 0;
    if (!eat(in, "{"))
        return refuse(in, "expected a map");
    for (bool is_first = true; !eat(in, "}"); is_first = false) {
        sprag_text key;
        if ((!is_first && !eat(in, ",")) || !read_text(in, &key) || !eat(in, ":"))
            return refuse(in, "it is not JSON");
        const sprag_field *field = fields;
        while (field->name && (strlen(field->name) != key.size || strcmp(field->name, key.data) != 0))
            field++;
        seen |= 1ULL << (field - fields);
        if (!(field->name ? read_value(in, field->type, value + field->offset) : skip(in, &key))) {
            in->place = field->name ? sprag_format(".%s%s", field->name, in->place).data : "";
            return false;
        }
    }
    for (const sprag_field *field = fields; field->name; field++) {
        if (seen >> (field - fields) & 1)
            continue;
        if (field->type->kind != SPRAG_KIND_OPTIONAL)
            return refuse(in, sprag_format("`%s` is missing", field->name).data);
        *(void **)(value + field->offset) = NULL;
    }
    return true;
}

static bool read_value(reader *in, const sprag_type *type, void *value) {
    sprag_text raw;
    switch (type->kind) {
    case SPRAG_KIND_BOOL:
        *(bool *)value = eat(in, "true");
        return *(bool *)value || eat(in, "false") || refuse(in, "expected true or false");
    case SPRAG_KIND_INTEGER:
        return read_integer(in, value);
    case SPRAG_KIND_NUMBER:
        return read_number(in, value);
    case SPRAG_KIND_TEXT:
        return read_text(in, value);
    case SPRAG_KIND_JSON:
        if (!skip(in, &raw))
            return false;
        *(sprag_json *)value = copy(raw);
        return true;
    case SPRAG_KIND_STRUCT:
        return read_struct(in, type->fields, value);
    case SPRAG_KIND_LIST:
        return read_list(in, type->inner, value);
    default:
        *(void **)value = eat(in, "null") ? NULL : sprag_alloc(1, type->inner->size);
        return !*(void **)value || read_value(in, type->inner, *(void **)value);
    }
}

sprag_fault *sprag_read(const char *what, sprag_json json, const sprag_type *type, void *value) {
    json = json.size > 0 ? json : sprag_str("null");
    reader in = {json.data, json.data + json.size, "it is not JSON", ""};
    eat(&in, "\xef\xbb\xbf");
    if (read_value(&in, type, value) && !peek(&in))
        return NULL;
    if (!*in.place)
        return sprag_fail("invalid-data", "%s does not fit: %s", what, in.why);
    return sprag_fail("invalid-data", "%s does not fit at `%s`: %s", what, in.place + (*in.place == '.'), in.why);
}
