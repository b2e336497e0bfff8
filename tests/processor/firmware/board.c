#include "board.h"

#include <generated/csr.h>
#include <stddef.h>

static void print(const char *text)
{
    while (*text) probe_letter_write((uint8_t)*text++);
}

int puts(const char *text)
{
    print(text);
    print("\n");
    return 0;
}

void print_number(const char *label, uint32_t number)
{
    char digits[11] = {0}, *first = digits + 10;
    do *--first = (char)('0' + number % 10);
    while (number /= 10);
    print(label);
    print(" ");
    puts(first);
}

uint32_t now(void) { return probe_cycles_read(); }

_Noreturn void finish(void)
{
    for (;;) probe_finish_write(1);
}

/* GCC may call these even in a freestanding program. */
void *memset(void *place, int byte, size_t size)
{
    for (size_t index = 0; index < size; index++) ((volatile char *)place)[index] = (char)byte;
    return place;
}

void *memcpy(void *place, const void *source, size_t size)
{
    for (size_t index = 0; index < size; index++) ((volatile char *)place)[index] = ((const char *)source)[index];
    return place;
}
