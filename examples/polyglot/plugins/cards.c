#include <ctype.h>
#include <sprag.h>

// Luhn's check: from the right, every second digit counts as the sum of the digits of its double.
static sprag_fault *is_valid(const sprag_text *number, bool *valid) {
    int sum = 0, digits = 0;
    for (size_t index = number->size; index-- > 0;) {
        if (isdigit(number->data[index])) {
            int value = (number->data[index] - '0') * (digits++ % 2 + 1);
            sum += value / 10 + value % 10;
        }
    }
    *valid = digits >= 12 && sum % 10 == 0;
    return NULL;
}

SPRAG_ACTIVITY(is_valid, sprag_text, bool, .summary = "Tells whether a card's number has the right check digit.");
