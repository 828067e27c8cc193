/* QEMU's micro:bit, which has a SysTick that the real one lacks. A Cortex-M0 has no cycle counter,
 * so TIMER0 gives the time. */

#include "board.h"
#include "swoscope.h"

static uint32_t now(void) {
    REGISTER(0x40008040u) = 1; /* TASKS_CAPTURE */
    return REGISTER(0x40008540u);
}

void start_recorder(void) {
    REGISTER(0x40008510u) = 4; /* PRESCALER */
    REGISTER(0x40008000u) = 1; /* TASKS_START */
    swoscope_start_with_timer(now, 16, CLOCK_HZ / 16);
}
