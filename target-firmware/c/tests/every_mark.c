/* Uses all of the header, for the compilers to find fault with. */

#include "swoscope.h"

uint32_t now(void);
int start(const volatile uint32_t *counter);
void handler(int32_t error);

int start(const volatile uint32_t *counter) {
    (void)counter;
    swoscope_leave_alone(15);
#if __ARM_ARCH_ISA_THUMB == 2
    return swoscope_start() && swoscope_start_with_counter(counter, 1000000);
#else
    return swoscope_start_with_timer(now, 16, 1000000);
#endif
}

void handler(int32_t error) {
    SWOSCOPE_HANDLER();
    SWOSCOPE_SPAN(whole);
    SWOSCOPE_BEGIN(part);
    SWOSCOPE_LOCK(bus);
    SWOSCOPE_VALUE(error, error);
    SWOSCOPE_UNLOCK(bus);
    SWOSCOPE_END(part);
    SWOSCOPE_READY(handler);
}
