// Typed values to JSON, and types to JSON Schemas.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "internal.h"

void sprag_put_quoted(sprag_buffer *out, sprag_text text) {
    sprag_put(out, "\"", 1);
    size_t written = 0;
    for (size_t index = 0; index < text.size; index++) {
        unsigned char byte = text.data[index];
        if (byte >= ' ' && byte != '"' && byte != '\\')
            continue;
        char escape[] = {'\\', 'u', '0', '0', (char)('0' + byte / 16), "0123456789abcdef"[byte % 16]};
        sprag_put(out, text.data + written, index - written);
        sprag_put(out, escape, sizeof escape);
        written = index + 1;
    }
    if (text.size > 0)
        sprag_put(out, text.data + written, text.size - written);
    sprag_put(out, "\"", 1);
}

static void put_integer(sprag_buffer *out, int64_t value) {
    char digits[20], *first = digits + sizeof digits;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do {
        *--first = (char)('0' + rest % 10);
    } while (rest /= 10);
    sprag_put(out, "-", value < 0);
    sprag_put(out, first, digits + sizeof digits - first);
}

/// With the fewest digits that read back as the same number.
static bool put_number(sprag_buffer *out, double value) {
    char text[32];
    for (int digits = 15; digits <= 17; digits++)
        if (snprintf(text, sizeof text, "%.*g", digits, value) > 0 && strtod(text, NULL) == value)
            break;
    sprag_put_string(out, text);
    return isfinite(value);
}

static bool put_value(sprag_buffer *out, const sprag_type *type, const void *value) {
    const sprag_text *text = value;
    const sprag_list *list = value;
    bool is_whole = true;
    switch (type->kind) {
    case SPRAG_KIND_BOOL:
        sprag_put_string(out, *(const bool *)value ? "true" : "false");
        break;
    case SPRAG_KIND_INTEGER:
        put_integer(out, *(const int64_t *)value);
        break;
    case SPRAG_KIND_NUMBER:
        return put_number(out, *(const double *)value);
    case SPRAG_KIND_TEXT:
        sprag_put_quoted(out, *text);
        break;
    case SPRAG_KIND_JSON:
        sprag_put(out, text->size ? text->data : "null", text->size ? text->size : 4);
        break;
    case SPRAG_KIND_STRUCT:
        for (const sprag_field *field = type->fields; field->name; field++) {
            sprag_put(out, field == type->fields ? "{" : ",", 1);
            sprag_put_quoted(out, sprag_str(field->name));
            sprag_put(out, ":", 1);
            is_whole &= put_value(out, field->type, (const char *)value + field->offset);
        }
        sprag_put(out, "}", 1);
        break;
    case SPRAG_KIND_LIST:
        sprag_put(out, "[", 1);
        for (size_t index = 0; index < list->count; index++) {
            sprag_put(out, ",", index > 0);
            is_whole &= put_value(out, type->inner, list->items + index * type->inner->size);
        }
        sprag_put(out, "]", 1);
        break;
    case SPRAG_KIND_OPTIONAL:
        if (*(void *const *)value)
            return put_value(out, type->inner, *(void *const *)value);
        sprag_put_string(out, "null");
    }
    return is_whole;
}

sprag_fault *sprag_write(const char *what, const sprag_type *type, const void *value, sprag_json *json) {
    sprag_buffer out = {0};
    bool is_whole = put_value(&out, type, value);
    *json = sprag_finish(&out);
    return is_whole ? NULL : sprag_fail("invalid-data", "%s cannot be written as JSON: it has NaN or infinity", what);
}

static void put_struct_schema(sprag_buffer *out, const sprag_field *fields) {
    sprag_put_string(out, "{\"type\":\"object\",\"properties\":{");
    for (const sprag_field *field = fields; field->name; field++) {
        sprag_put_string(out, sprag_format("%s\"%s\":", field == fields ? "" : ",", field->name).data);
        sprag_put_schema(out, field->type);
    }
    sprag_put_string(out, "},\"required\":[");
    size_t count = 0;
    for (const sprag_field *field = fields; field->name; field++)
        if (field->type->kind != SPRAG_KIND_OPTIONAL)
            sprag_put_string(out, sprag_format("%s\"%s\"", count++ ? "," : "", field->name).data);
    sprag_put_string(out, "]}");
}

void sprag_put_schema(sprag_buffer *out, const sprag_type *type) {
    static const char *const beginnings[] = {
        [SPRAG_KIND_BOOL] = "{\"type\":\"boolean\"}",
        [SPRAG_KIND_INTEGER] = "{\"type\":\"integer\"}",
        [SPRAG_KIND_NUMBER] = "{\"type\":\"number\"}",
        [SPRAG_KIND_TEXT] = "{\"type\":\"string\"}",
        [SPRAG_KIND_JSON] = "{}",
        [SPRAG_KIND_STRUCT] = "",
        [SPRAG_KIND_LIST] = "{\"type\":\"array\",\"items\":",
        [SPRAG_KIND_OPTIONAL] = "{\"anyOf\":[",
    };
    sprag_put_string(out, beginnings[type->kind]);
    if (type->fields)
        put_struct_schema(out, type->fields);
    if (type->inner) {
        sprag_put_schema(out, type->inner);
        sprag_put_string(out, type->kind == SPRAG_KIND_LIST ? "}" : ",{\"type\":\"null\"}]}");
    }
}
