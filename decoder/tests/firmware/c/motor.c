// The ELF files beside this are made from it, with N as 2 and as 5:
//   arm-none-eabi-gcc -mcpu=cortex-m4 -gdwarf-N -fdebug-prefix-map=$PWD=. -nostdlib motor.c -o dwarfN.elf \
//     -Wl,-n,-Ttext=0x08000100,-Tbss=0x20000000,--section-start=.vectors=0x08000000,-eReset_Handler
#include <stdbool.h>

enum mode { IDLE, RUN = 5, FAULT = -1 };
typedef struct {
    float gain[2];
    short trim;
    enum mode mode;
    struct { bool on; } brake;
    int grid[2][2];
} motor_t;

extern volatile motor_t motor;
volatile motor_t motor;

void Reset_Handler(void) {
    for (;;) motor.trim++;
}

__attribute__((section(".vectors"), used))
void (*const vectors[16])(void) = {(void *)0x20001000, Reset_Handler};
