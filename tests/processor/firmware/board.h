/* What the simulated board offers in place of a C library. */
#include <stdint.h>

int puts(const char *text);
void print_number(const char *label, uint32_t number);
/* The clock cycles since the reset. */
uint32_t now(void);
_Noreturn void finish(void);
