/* The NUCLEO-F411RE or NUCLEO-F401RE. */

#include "board.h"
#include "swoscope.h"

void start_recorder(void) {
#ifdef TIMER
    REGISTER(0x40023840u) |= 1u << 3; /* TIM5EN */
    REGISTER(0x40000c00u) = 1;        /* CEN */
    swoscope_start_with_counter(&REGISTER(0x40000c24u), CLOCK_HZ);
#else
    swoscope_start();
#endif
}
