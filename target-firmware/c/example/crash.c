/* A sensor loop that crashes after a second and restarts, with the recorder. Connect at any time, and
 * the trace starts with what led up to the last crash.
 *
 * Only a core without VTOR needs the SWOSCOPE_HANDLER lines. */

#include "board.h"
#include "swoscope.h"

#define TICKS_TO_LIVE 1000
#define NOWHERE 0x30000000u

static volatile uint32_t ticks, level = 1;

void SysTick_Handler(void) {
    SWOSCOPE_HANDLER();
    ticks++;
    work(50);
    pend(SAMPLE_LINE);
    work(50);
}

void Sample_IRQHandler(void) {
    SWOSCOPE_HANDLER();
    level = level * 75 % 65537;
    SWOSCOPE_VALUE(level, (int32_t)level - 32768);
    if (level % 3 == 0) {
        SWOSCOPE_READY(Filter_IRQHandler);
        pend(FILTER_LINE);
    }
    work(50);
}

/* Now and then it takes longer than a tick. */
void Filter_IRQHandler(void) {
    SWOSCOPE_HANDLER();
    const float share = (float)level / 65536.0f;
    SWOSCOPE_LOCK(samples);
    work(50);
    SWOSCOPE_UNLOCK(samples);
    SWOSCOPE_SPAN(smooth);
    work((uint32_t)(share * share * 6000.0f) + 50);
    if (ticks >= TICKS_TO_LIVE) {
        level = REGISTER(NOWHERE); /* This is the crash. */
    }
}

int main(void) {
    start_recorder();

    enable(SAMPLE_LINE, 0x40);
    enable(FILTER_LINE, 0xc0);
    REGISTER(0xe000ed20u) = 0x80u << 24; /* SysTick's priority lies between them. */
    REGISTER(0xe000e014u) = CLOCK_HZ / 1000 - 1;
    REGISTER(0xe000e010u) = 7;
    for (;;) {
        __asm__ volatile("wfi\n isb");
    }
}
