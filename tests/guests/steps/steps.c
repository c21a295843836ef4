#include <sprag.h>

SPRAG_STRUCT(counter, (int64_t, n));

static sprag_fault *step(const counter *in, counter *out) {
    out->n = in->n + 1;
    return NULL;
}

SPRAG_ACTIVITY(step, counter, counter);
