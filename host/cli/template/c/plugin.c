#include <sprag.h>

SPRAG_NEEDS(.state = "visits");

SPRAG_STRUCT(person, (sprag_text, name));
SPRAG_STRUCT(greeting, (sprag_text, text), (int64_t, visits));

static sprag_fault *greet(const person *in, greeting *out) {
    if (in->name.size == 0) {
        return sprag_fail("no-name", "there is nobody to greet");
    }
    SPRAG_TRY(sprag_get("visits", in->name, int64_t, &out->visits));
    out->visits += 1;
    out->text = sprag_format("Hello, %s!", in->name.data);
    return sprag_set("visits", in->name, int64_t, &out->visits);
}

SPRAG_ACTIVITY(greet, person, greeting, .summary = "Greets someone, and counts their visits.", .faults = "no-name");
