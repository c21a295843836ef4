// The component's imports. Text crosses as a pointer and a size, and a larger result through a pointer to room for it.

#include <string.h>

#include "internal.h"

#define IMPORT(interface, name) __attribute__((import_module("sprag:activity/" interface "@1.0.0"), import_name(name)))
#define TEXT const char *, size_t

typedef struct {
    bool is_fault;
    union {
        sprag_response response;
        sprag_abi_fault fault;
    };
} http_result;

IMPORT("context", "current") void context_current(sprag_step_info *);
IMPORT("context", "setting") void context_setting(TEXT, sprag_abi_option *);
IMPORT("context", "log") void context_log(int32_t, TEXT);
IMPORT("state", "get") void state_get(TEXT, TEXT, sprag_abi_option *);
IMPORT("state", "set") void state_set(TEXT, TEXT, TEXT);
IMPORT("state", "delete") void state_delete(TEXT, TEXT);
IMPORT("state", "scan") void state_scan(TEXT, TEXT, int32_t, TEXT, uint32_t, sprag_entries *);
IMPORT("variables", "get") void variables_get(TEXT, sprag_abi_option *);
IMPORT("variables", "set") void variables_set(TEXT, TEXT);
IMPORT("http", "request") void http_request(TEXT, TEXT, const sprag_header *, size_t, TEXT, http_result *);

static sprag_text own(sprag_text text) { return (sprag_text){sprag_own((void *)text.data), text.size}; }

sprag_step_info sprag_step(void) {
    sprag_step_info step;
    context_current(&step);
    return (sprag_step_info){own(step.process), own(step.instance), own(step.id), step.attempt,
                             own(step.idempotency_key)};
}

const char *sprag_setting(const char *name) {
    sprag_abi_option found;
    context_setting(name, strlen(name), &found);
    return found.is_some ? own(found.text).data : NULL;
}

void sprag_log(sprag_level level, const char *format, ...) {
    va_list values;
    va_start(values, format);
    sprag_text message = sprag_vformat(format, values);
    va_end(values);
    context_log(level, message.data, message.size);
}

sprag_fault *sprag_get_as(const char *bucket, sprag_text key, const sprag_type *type, void *value) {
    sprag_abi_option found;
    state_get(bucket, strlen(bucket), key.data, key.size, &found);
    return found.is_some ? sprag_read("a stored value", own(found.text), type, value) : NULL;
}

sprag_fault *sprag_set_as(const char *bucket, sprag_text key, const sprag_type *type, const void *value) {
    sprag_json json;
    SPRAG_TRY(sprag_write("a value for state", type, value, &json));
    state_set(bucket, strlen(bucket), key.data, key.size, json.data, json.size);
    return NULL;
}

void sprag_delete(const char *bucket, sprag_text key) { state_delete(bucket, strlen(bucket), key.data, key.size); }

sprag_entries sprag_scan(const char *bucket, sprag_text prefix, const sprag_text *after, uint32_t limit) {
    sprag_entries found;
    sprag_text last = after ? *after : sprag_str("");
    state_scan(bucket, strlen(bucket), prefix.data, prefix.size, after != NULL, last.data, last.size, limit, &found);
    sprag_own(found.items);
    for (sprag_entry *entry = found.items; entry < found.items + found.count; entry++)
        *entry = (sprag_entry){own(entry->key), own(entry->value)};
    return found;
}

sprag_fault *sprag_get_variable_as(const char *name, const sprag_type *type, void *value) {
    sprag_abi_option found;
    variables_get(name, strlen(name), &found);
    return found.is_some ? sprag_read(name, own(found.text), type, value) : NULL;
}

sprag_fault *sprag_set_variable_as(const char *name, const sprag_type *type, const void *value) {
    sprag_json json;
    SPRAG_TRY(sprag_write(name, type, value, &json));
    variables_set(name, strlen(name), json.data, json.size);
    return NULL;
}

sprag_fault *sprag_http(sprag_request request, sprag_response *response) {
    enum { MOST = sizeof request.headers / sizeof(char *) / 2 };
    sprag_header headers[MOST];
    size_t count = 0;
    for (; count < MOST && request.headers[2 * count]; count++)
        headers[count] =
            (sprag_header){sprag_str(request.headers[2 * count]), sprag_str(request.headers[2 * count + 1])};
    sprag_text method = sprag_str(request.method ? request.method : request.body.size ? "POST" : "GET");
    sprag_text url = sprag_str(request.url), body = request.body;
    http_result result;
    http_request(method.data, method.size, url.data, url.size, headers, count, body.data, body.size, &result);
    if (result.is_fault) {
        sprag_fault *fault = sprag_fail(own(result.fault.name).data, "%s", own(result.fault.message).data);
        fault->retryable = result.fault.retryable;
        return fault;
    }

    *response = result.response;
    response->body = own(response->body);
    for (sprag_header *header = sprag_own(response->headers); header < response->headers + response->header_count;
         header++)
        *header = (sprag_header){own(header->name), own(header->value)};
    int status = response->status;
    if (status < 400)
        return NULL;
    sprag_fault *fault = sprag_fail(sprag_format("http-%d", status).data, "the server answered %d", status);
    fault->data = sprag_format("{\"status\":%d}", status);
    fault->retryable = status == 408 || status == 429 || status >= 500;
    return fault;
}
