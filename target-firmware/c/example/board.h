/* What the examples need of a board. Its first two interrupt lines are pended by software. */

#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

#define CLOCK_HZ 16000000u
#define REGISTER(address) (*(volatile uint32_t *)(address))

enum line { SAMPLE_LINE, FILTER_LINE };

void start_recorder(void);
int main(void);

void Reset_Handler(void);
void HardFault_Handler(void);
void SVC_Handler(void);
void PendSV_Handler(void);
void SysTick_Handler(void);
void Sample_IRQHandler(void);
void Filter_IRQHandler(void);

static inline void enable(enum line line, uint32_t priority) {
    REGISTER(0xe000e400u) |= priority << 8 * line;
    REGISTER(0xe000e100u) = 1u << line;
}

static inline void pend(enum line line) { REGISTER(0xe000e200u) = 1u << line; }

static inline void work(uint32_t turns) {
    while (turns--) {
        __asm__ volatile("");
    }
}

#endif
