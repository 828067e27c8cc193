/* The vector table, and the way to main. */

#include "board.h"

extern uint32_t stack_top[], data_image[], data_start[], data_end[], bss_start[], bss_end[];

void Reset_Handler(void) {
    const uint32_t *image = data_image;
    for (volatile uint32_t *word = data_start; word < data_end; word++) {
        *word = *image++;
    }
    for (volatile uint32_t *word = bss_start; word < bss_end; word++) {
        *word = 0;
    }
#ifdef __ARM_FP
    REGISTER(0xe000ed88u) |= 0xfu << 20;
#endif
    main();
}

void HardFault_Handler(void) {
    REGISTER(0xe000ed0cu) = 0x05fa0004u; /* Resets the chip. */
    for (;;) {
    }
}

__attribute__((weak)) void SVC_Handler(void) {}
__attribute__((weak)) void PendSV_Handler(void) {}
__attribute__((weak)) void Filter_IRQHandler(void) {}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    [0] = (void (*)(void))stack_top,
    [1] = Reset_Handler,
    [3] = HardFault_Handler,
    [11] = SVC_Handler,
    [14] = PendSV_Handler,
    [15] = SysTick_Handler,
    [16 + SAMPLE_LINE] = Sample_IRQHandler,
    [16 + FILTER_LINE] = Filter_IRQHandler,
};
