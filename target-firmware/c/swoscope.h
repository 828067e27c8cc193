/* Swoscope's recorder and marks, for C and C++ on any Cortex-M, with GCC or Clang.
 *
 *     swoscope_start();             once, early, in privileged mode: every interrupt is recorded
 *
 *     SWOSCOPE_SPAN(filter);        to the end of the block
 *     SWOSCOPE_BEGIN(send); ... SWOSCOPE_END(send);
 *     SWOSCOPE_LOCK(bus); ... SWOSCOPE_UNLOCK(bus);
 *     SWOSCOPE_READY(TIM2_IRQHandler);      just before pending it, which gives it a latency
 *     SWOSCOPE_VALUE(error, setpoint - speed);
 *
 * A name is any identifier. It takes no flash, and the host reads it from the ELF. Options, which
 * must be the same in every file:
 *
 *     SWOSCOPE_RECORDS     The ring's length, a power of two from 64 up. Each takes 10 bytes of RAM.
 *     SWOSCOPE_SECTION     Where the ring lies, as a string. Start-up code must leave that alone.
 *     SWOSCOPE_NO_VECTORS  Leaves the vector table as it is, for a core without VTOR. Start each
 *                          handler with SWOSCOPE_HANDLER(); instead.
 *     SWOSCOPE_OVER_ITM    Sends the marks to the SWO pin, and not to the ring.
 *     SWOSCOPE_OFF         Makes all of it compile to nothing.
 *
 * MIT OR Apache-2.0 */

#ifndef SWOSCOPE_H
#define SWOSCOPE_H

#include <stdint.h>

/* What swoscope_start returns. */
#define SWOSCOPE_STARTED 0
/* Nothing is recorded. Use swoscope_start_with_counter. */
#define SWOSCOPE_NO_CYCLE_COUNTER 1
/* Only marks, and the handlers with SWOSCOPE_HANDLER, are recorded. */
#define SWOSCOPE_FIXED_VECTORS 2

#if defined(SWOSCOPE_OFF) || !defined(__thumb__)

static inline int swoscope_start(void) { return SWOSCOPE_STARTED; }
#define swoscope_start_with_counter(counter, hz) swoscope_start()
#define swoscope_start_with_timer(read, bits, hz) swoscope_start()
#define swoscope_leave_alone(exception) ((void)0)
#define SWOSCOPE_HANDLER() ((void)0)
#define SWOSCOPE_SPAN(name) ((void)0)
#define SWOSCOPE_BEGIN(name) ((void)0)
#define SWOSCOPE_END(name) ((void)0)
#define SWOSCOPE_LOCK(name) ((void)0)
#define SWOSCOPE_UNLOCK(name) ((void)0)
#define SWOSCOPE_READY(name) ((void)0)
#define SWOSCOPE_VALUE(name, value) ((void)(value))

#else

#if __ARM_ARCH_ISA_THUMB == 2
#define SWOSCOPE_MAINLINE 1
#define SWOSCOPE_VECTORS 256u
#else
#define SWOSCOPE_MAINLINE 0
#define SWOSCOPE_VECTORS 64u
#endif

#ifndef SWOSCOPE_RECORDS
#define SWOSCOPE_RECORDS (4 * SWOSCOPE_VECTORS)
#endif
#if SWOSCOPE_RECORDS < 64 || SWOSCOPE_RECORDS > 65536 || (SWOSCOPE_RECORDS & (SWOSCOPE_RECORDS - 1))
#error "SWOSCOPE_RECORDS must be a power of two, from 64 to 65536"
#endif
#if defined(SWOSCOPE_OVER_ITM) && !SWOSCOPE_MAINLINE
#error "This core has no ITM. Leave SWOSCOPE_OVER_ITM out, and the marks go to the ring"
#endif
#ifndef SWOSCOPE_SECTION
#define SWOSCOPE_SECTION ".noinit"
#endif

#ifdef __cplusplus
#define SWOSCOPE_AS(type, value) static_cast<type>(value)
#define SWOSCOPE_BITS_AS(type, value) reinterpret_cast<type>(value)
extern "C" {
#else
#define SWOSCOPE_AS(type, value) ((type)(value))
#define SWOSCOPE_BITS_AS(type, value) ((type)(value))
#endif
#define SWOSCOPE_ADDRESS(pointer) SWOSCOPE_BITS_AS(uintptr_t, pointer)
#define SWOSCOPE_WORD(address) (*SWOSCOPE_BITS_AS(volatile uint32_t *, address))
#define SWOSCOPE_INLINE static inline __attribute__((always_inline))
#define SWOSCOPE_FUNCTION static __attribute__((noinline, unused))
#define SWOSCOPE_NAKED static __attribute__((naked, noinline, unused))
#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wused-but-marked-unused"
#endif

/* ---- The ring, as docs/recorder-format.md has it ---- */

#define SWOSCOPE_KIND(number) ((0x1e0u + (number)) << 1)
#define SWOSCOPE_ARGUMENT SWOSCOPE_KIND(4)

struct swoscope_fault {
    uint32_t count, time, exception, exc_return, frame[8], cfsr, hfsr, mmfar, bfar;
};

struct swoscope_record {
    uint32_t word, tag;
};

struct swoscope_storage {
    uint32_t magic, own_address, length, hz, bits, fingerprint;
    uint32_t life, faults, count, kept_faults, kept_count, instructions;
    struct swoscope_fault fault, kept_fault;
    struct swoscope_record records[SWOSCOPE_RECORDS], kept[SWOSCOPE_RECORDS / 4];
};

#if SWOSCOPE_MAINLINE
typedef const volatile uint32_t *swoscope_clock;
#else
typedef uint32_t (*swoscope_clock)(void);
#endif

/* The assembly below knows the places of the first six. */
struct swoscope_writer {
    uintptr_t handlers;
    swoscope_clock clock;
    volatile struct swoscope_storage *ring;
    uint32_t offset_mask;
    void (*put_run)(uint32_t end, uint32_t length, uint32_t tag);
    void (*note_fault)(uint32_t exc_return, uintptr_t msp, uintptr_t psp);
    volatile uintptr_t *table;
    uint32_t time_mask;
    volatile uint32_t depth;
};

extern struct swoscope_writer swoscope_state;
__attribute__((weak, used)) struct swoscope_writer swoscope_state;

SWOSCOPE_INLINE uint32_t swoscope_mask(void) {
    uint32_t before;
    __asm__ volatile("mrs %0, primask\n cpsid i" : "=r"(before) : : "memory");
    return before;
}

SWOSCOPE_INLINE void swoscope_unmask(uint32_t before) {
    __asm__ volatile("msr primask, %0" : : "r"(before) : "memory");
}

SWOSCOPE_INLINE uint32_t swoscope_exception(void) {
    uint32_t number;
    __asm__ volatile("mrs %0, ipsr" : "=r"(number));
    return number;
}

SWOSCOPE_INLINE uint32_t swoscope_read(swoscope_clock clock) {
#if SWOSCOPE_MAINLINE
    return *clock;
#else
    return clock();
#endif
}

/* Interrupts must be masked. Returns the next count. */
SWOSCOPE_INLINE uint32_t swoscope_store(volatile struct swoscope_storage *ring, uint32_t count,
                                        uint32_t word, uint32_t tag) {
    volatile struct swoscope_record *record = &ring->records[count / 8 % SWOSCOPE_RECORDS];
    record->word = word;
    record->tag = tag;
    return count + 8;
}

SWOSCOPE_INLINE void swoscope_publish(volatile struct swoscope_storage *ring, uint32_t count) {
    __asm__ volatile("dmb" : : : "memory");
    ring->count = count;
}

/* In assembly, whose cost no compiler option moves. */
#if SWOSCOPE_MAINLINE
SWOSCOPE_NAKED void swoscope_put(__attribute__((unused)) uint32_t tag) {
    __asm__ volatile(
        "   push {r4, r5, r6, lr}\n"
        "   ldr r3, =swoscope_state\n"
        "   ldm r3, {r2-r5}\n" /* handlers, clock, ring, mask */
        "   cbz r4, 1f\n"
        "   mrs r2, ipsr\n"
        "   negs r2, r2\n" /* The carry says whether this is thread mode. */
        "   adc r1, r0, #0\n"
        "   mrs lr, primask\n"
        "   cpsid i\n"
        "   ldr r2, [r4, #32]\n"
        "   ands r5, r2\n"
        "   add r5, r4\n"
        "   ldr r0, [r3]\n"
        "   strd r0, r1, [r5, #176]\n"
        "   adds r2, #8\n"
        "   dmb\n"
        "   str r2, [r4, #32]\n"
        "   msr primask, lr\n"
        "1: pop {r4, r5, r6, pc}\n"
        ".ltorg");
}

SWOSCOPE_NAKED void swoscope_put_with(__attribute__((unused)) uint32_t tag,
                                      __attribute__((unused)) uint32_t argument) {
    __asm__ volatile(
        "   push {r4, r5, r6, lr}\n"
        "   ldr r3, =swoscope_state\n"
        "   ldm r3, {r2-r5}\n"
        "   cbz r4, 1f\n"
        "   mrs r2, ipsr\n"
        "   negs r2, r2\n"
        "   adc r12, r0, #0\n"
        "   movw r6, #0x3c8\n" /* SWOSCOPE_ARGUMENT */
        "   mrs lr, primask\n"
        "   cpsid i\n"
        "   ldr r2, [r4, #32]\n"
        "   and r0, r2, r5\n"
        "   add r0, r4\n"
        "   strd r1, r6, [r0, #176]\n"
        "   adds r2, #8\n"
        "   ands r5, r2\n"
        "   add r5, r4\n"
        "   ldr r0, [r3]\n"
        "   strd r0, r12, [r5, #176]\n"
        "   adds r2, #8\n"
        "   dmb\n"
        "   str r2, [r4, #32]\n"
        "   msr primask, lr\n"
        "1: pop {r4, r5, r6, pc}\n"
        ".ltorg");
}
#else
SWOSCOPE_FUNCTION void swoscope_put(uint32_t tag) {
    volatile struct swoscope_storage *ring = swoscope_state.ring;
    swoscope_clock clock = swoscope_state.clock;
    if (ring) {
        uint32_t whole = tag | (swoscope_exception() == 0 ? 1u : 0u);
        uint32_t mask = swoscope_mask();
        swoscope_publish(ring, swoscope_store(ring, ring->count, swoscope_read(clock), whole));
        swoscope_unmask(mask);
    }
}

SWOSCOPE_FUNCTION void swoscope_put_with(uint32_t tag, uint32_t argument) {
    volatile struct swoscope_storage *ring = swoscope_state.ring;
    swoscope_clock clock = swoscope_state.clock;
    if (ring) {
        uint32_t whole = tag | (swoscope_exception() == 0 ? 1u : 0u);
        uint32_t mask = swoscope_mask();
        uint32_t count = swoscope_store(ring, ring->count, argument, SWOSCOPE_ARGUMENT);
        swoscope_publish(ring, swoscope_store(ring, count, swoscope_read(clock), whole));
        swoscope_unmask(mask);
    }
}
#endif

/* An address within 8 MB of the ring fits the payload. */
SWOSCOPE_FUNCTION void swoscope_put_address(uint32_t kind, const volatile void *object) {
    uint32_t offset = SWOSCOPE_ADDRESS(object) - SWOSCOPE_ADDRESS(swoscope_state.ring);
    if (((offset + 0x800000u) & 0xff000003u) == 0) {
        swoscope_put(kind | offset << 8);
    } else {
        swoscope_put_with(kind, SWOSCOPE_ADDRESS(object));
    }
}

SWOSCOPE_FUNCTION void swoscope_put_run(uint32_t end, uint32_t length, uint32_t tag) {
    volatile struct swoscope_storage *ring = swoscope_state.ring;
    uint32_t payload = length;
    uint32_t mask = swoscope_mask();
    uint32_t count = ring->count;
    if (length >= 0x3fc000u) {
        count = swoscope_store(ring, count, length, SWOSCOPE_ARGUMENT);
        payload = 0x3fffffu;
    }
    swoscope_publish(ring, swoscope_store(ring, count, end, tag | payload << 10));
    swoscope_unmask(mask);
}

/* Writes what a Cortex-M7 has cached of these bytes to RAM. */
SWOSCOPE_FUNCTION void swoscope_clean_cache(uintptr_t start, uint32_t bytes) {
    uintptr_t line = start & ~31u;
    __asm__ volatile("dsb" : : : "memory");
    for (; (SWOSCOPE_WORD(0xe000ed14u) & 1u << 16) && line < start + bytes; line += 32) {
        SWOSCOPE_WORD(0xe000ef68u) = line;
    }
    __asm__ volatile("dsb\n isb" : : : "memory");
}

SWOSCOPE_FUNCTION void swoscope_note_fault(uint32_t exc_return, uintptr_t msp, uintptr_t psp) {
    volatile struct swoscope_storage *ring = swoscope_state.ring;
    volatile struct swoscope_fault *fault = &ring->fault;
    uintptr_t stack = exc_return & 4 ? psp : msp;
    uint32_t index;
    fault->count = ring->count;
    fault->time = swoscope_read(swoscope_state.clock);
    fault->exception = swoscope_exception();
    fault->exc_return = exc_return;
    fault->cfsr = SWOSCOPE_MAINLINE ? SWOSCOPE_WORD(0xe000ed28u) : 0;
    fault->hfsr = SWOSCOPE_MAINLINE ? SWOSCOPE_WORD(0xe000ed2cu) : 0;
    fault->mmfar = SWOSCOPE_MAINLINE ? SWOSCOPE_WORD(0xe000ed34u) : 0;
    fault->bfar = SWOSCOPE_MAINLINE ? SWOSCOPE_WORD(0xe000ed38u) : 0;
    /* These bits say that the frame could not be written. */
    for (index = 0; index < 8; index++) {
        fault->frame[index] = fault->cfsr & 0x101010u ? 0 : SWOSCOPE_WORD(stack + 4 * index);
    }
    ring->faults = ring->faults + 1;
    swoscope_clean_cache(SWOSCOPE_ADDRESS(ring), sizeof *ring);
}

/* ---- The vectors ---- */

/* The table can be at address 0, which C must not read. */
SWOSCOPE_INLINE uintptr_t swoscope_entry(uint32_t exception) {
    uintptr_t entry;
    __asm__ volatile("ldr %0, [%1]" : "=l"(entry) : "l"(swoscope_state.handlers + 4 * exception));
    return entry;
}

struct swoscope_run {
    uint32_t is_recorded, start;
};

SWOSCOPE_INLINE struct swoscope_run swoscope_begin_run(int is_wanted) {
    struct swoscope_run run = {0, 0};
    if (is_wanted && swoscope_state.ring) {
        swoscope_state.depth = swoscope_state.depth + 1;
        run.is_recorded = 1;
        run.start = swoscope_read(swoscope_state.clock);
    }
    return run;
}

SWOSCOPE_INLINE void swoscope_end_run(const struct swoscope_run *run) {
    if (run->is_recorded) {
        uint32_t end = swoscope_read(swoscope_state.clock);
        uint32_t tag = swoscope_exception() << 1 | (swoscope_state.depth == 1 ? 1u : 0u);
        swoscope_put_run(end, (end - run->start) & swoscope_state.time_mask, tag);
        swoscope_state.depth = swoscope_state.depth - 1;
    }
}

#define SWOSCOPE_HANDLER()                                                            \
    __attribute__((cleanup(swoscope_end_run), unused)) const struct swoscope_run swoscope_own_run = \
        swoscope_begin_run(!swoscope_state.table && swoscope_exception() >= 15)

#if SWOSCOPE_MAINLINE
SWOSCOPE_NAKED void swoscope_wrapper(void) {
    __asm__ volatile(
        "   push {r4-r8, lr}\n"
        "   ldr r0, =swoscope_state\n"
        "   ldm r0, {r1, r5, r7, r8}\n" /* handlers, clock, ring, mask */
        "   mrs r6, ipsr\n"
        "   ldr r1, [r1, r6, lsl #2]\n"
        "   lsls r2, lr, #29\n" /* The carry says whether it returns to thread mode. */
        "   adcs r6, r6\n"
        "   ldr r4, [r5]\n"
        "   blx r1\n"
        "   ldr r0, [r5]\n"
        "   subs r1, r0, r4\n"
        "   cmp r1, #0x3fc000\n"
        "   bhs 1f\n"
        "   orr r1, r6, r1, lsl #10\n"
        "   mrs r12, primask\n"
        "   cpsid i\n"
        "   ldr r2, [r7, #32]\n"
        "   and r3, r2, r8\n"
        "   add r3, r7\n"
        "   strd r0, r1, [r3, #176]\n"
        "   adds r2, #8\n"
        "   dmb\n"
        "   str r2, [r7, #32]\n"
        "   msr primask, r12\n"
        "   pop {r4-r8, pc}\n"
        "1: mov r2, r6\n"
        "   ldr r3, =swoscope_state\n"
        "   ldr r3, [r3, #16]\n"
        "   blx r3\n"
        "   pop {r4-r8, pc}\n"
        ".ltorg");
}
#else
SWOSCOPE_FUNCTION void swoscope_wrapper(void) {
    const struct swoscope_run run = swoscope_begin_run(1);
    SWOSCOPE_BITS_AS(void (*)(void), swoscope_entry(swoscope_exception()))();
    swoscope_end_run(&run);
}
#endif

/* The fault's handler gets the stack and EXC_RETURN as they were. */
SWOSCOPE_NAKED void swoscope_fault_entry(void) {
    __asm__ volatile(
        ".syntax unified\n"
#if SWOSCOPE_MAINLINE
        /* A main stack that could not take the frame must not be used again. */
        "   tst lr, #4\n"
        "   bne 1f\n"
        "   ldr r0, =0xe000ed28\n"
        "   ldr r0, [r0]\n"
        "   ldr r1, =0x101010\n"
        "   tst r0, r1\n"
        "   bne 2f\n"
#endif
        "1: mov r0, lr\n"
        "   mrs r1, msp\n"
        "   mrs r2, psp\n"
        "   push {r0, r1}\n"
        "   ldr r3, =swoscope_state\n"
        "   ldr r3, [r3, #20]\n"
        "   blx r3\n"
        "   pop {r0, r1}\n"
        "   mov lr, r0\n"
        "2: ldr r0, =swoscope_state\n"
        "   ldr r0, [r0]\n"
        "   mrs r1, ipsr\n"
        "   lsls r1, r1, #2\n"
        "   ldr r0, [r0, r1]\n"
        "   bx r0\n"
        ".ltorg");
}

/* Gives an exception its own entry back, for a handler that needs EXC_RETURN in lr or the stack as
 * the core left it. SysTick is 15, and interrupt n is n + 16. */
SWOSCOPE_INLINE void swoscope_leave_alone(uint32_t exception) {
    if (swoscope_state.table && exception < SWOSCOPE_VECTORS) {
        swoscope_state.table[exception] = swoscope_entry(exception);
        swoscope_clean_cache(SWOSCOPE_ADDRESS(swoscope_state.table), 4 * SWOSCOPE_VECTORS);
    }
}

SWOSCOPE_INLINE int swoscope_wrap_vectors(void) {
#ifdef SWOSCOPE_NO_VECTORS
    return SWOSCOPE_STARTED;
#else
    static volatile uintptr_t table[SWOSCOPE_VECTORS] __attribute__((aligned(4 * SWOSCOPE_VECTORS)));
    uintptr_t has_rtx;
    uint32_t number;
    if (SWOSCOPE_MAINLINE && 32 * (SWOSCOPE_WORD(0xe000e004u) % 16 + 1) > SWOSCOPE_VECTORS) {
        return SWOSCOPE_FIXED_VECTORS;
    }
    for (number = 0; number < SWOSCOPE_VECTORS; number++) {
        table[number] = number < 15 ? swoscope_entry(number) : SWOSCOPE_ADDRESS(swoscope_wrapper);
    }
    for (number = 3; number <= 6; number++) {
        table[number] = SWOSCOPE_ADDRESS(swoscope_fault_entry);
    }
    /* No core uses this entry. The host finds the ring through it. */
    table[13] = SWOSCOPE_ADDRESS(swoscope_state.ring);
    /* RTX5 switches threads in its SysTick. */
    __asm__(".weak osRtxInfo\n ldr %0, 1f\n b 2f\n .balign 4\n 1: .word osRtxInfo\n 2:" : "=l"(has_rtx));
    if (has_rtx) {
        table[15] = swoscope_entry(15);
    }
    swoscope_clean_cache(SWOSCOPE_ADDRESS(table), sizeof table);
    SWOSCOPE_WORD(0xe000ed08u) = SWOSCOPE_ADDRESS(table);
    swoscope_clean_cache(0, 0);
    if (SWOSCOPE_WORD(0xe000ed08u) != SWOSCOPE_ADDRESS(table)) {
        return SWOSCOPE_FIXED_VECTORS;
    }
    swoscope_state.table = table;
    return SWOSCOPE_STARTED;
#endif
}

/* ---- Starting ---- */

extern volatile struct swoscope_storage swoscope_ring;

/* Keeps the end of the life before, if that was this firmware's. */
SWOSCOPE_INLINE void swoscope_open_ring(uint32_t bits, uint32_t hz) {
    volatile struct swoscope_storage *ring = &swoscope_ring;
    uint32_t fingerprint = SWOSCOPE_ADDRESS(swoscope_note_fault);
    uint32_t index;
    int is_own;
    /* Not every compiler knows that such a section takes no room in the image. */
    __asm__(".ifndef swoscope_ring\n"
            ".pushsection " SWOSCOPE_SECTION ",\"aw\",%%nobits\n"
            ".balign 32\n .weak swoscope_ring\n swoscope_ring: .space %c0\n"
            ".popsection\n"
            ".endif"
            :
            : "i"(sizeof *ring));
    for (index = 0; index < 16; index++) {
        fingerprint = (fingerprint << 5 | fingerprint >> 27) ^ swoscope_entry(index);
    }
    is_own = ring->magic == 0x316f7753u && ring->own_address == SWOSCOPE_ADDRESS(ring) &&
             ring->length == SWOSCOPE_RECORDS && ring->fingerprint == fingerprint;
    ring->magic = 0;
    for (index = 1; index <= SWOSCOPE_RECORDS / 4; index++) {
        uint32_t place = (ring->count / 8 - index) % SWOSCOPE_RECORDS;
        ring->kept[place % (SWOSCOPE_RECORDS / 4)].word = ring->records[place].word;
        ring->kept[place % (SWOSCOPE_RECORDS / 4)].tag = ring->records[place].tag;
    }
    for (index = 0; index < sizeof ring->fault; index += 4) {
        SWOSCOPE_WORD(SWOSCOPE_ADDRESS(&ring->kept_fault) + index) =
            SWOSCOPE_WORD(SWOSCOPE_ADDRESS(&ring->fault) + index);
    }
    ring->kept_faults = is_own ? ring->faults : 0;
    ring->kept_count = is_own ? ring->count : 0;
    ring->own_address = SWOSCOPE_ADDRESS(ring);
    ring->length = SWOSCOPE_RECORDS;
    ring->hz = hz;
    ring->bits = bits;
    ring->fingerprint = fingerprint;
    ring->life = ring->life + 1;
    ring->faults = 0;
    ring->count = 0;
    ring->instructions = SWOSCOPE_MAINLINE ? 25 : 0;
    ring->magic = 0x316f7753u;
    swoscope_clean_cache(SWOSCOPE_ADDRESS(ring), sizeof *ring);
}

SWOSCOPE_INLINE int swoscope_open(swoscope_clock clock, uint32_t bits, uint32_t hz) {
    int result = SWOSCOPE_STARTED;
    uint32_t mask = swoscope_mask();
    if (!swoscope_state.ring) {
        swoscope_state.handlers = SWOSCOPE_WORD(0xe000ed08u);
        swoscope_state.clock = clock;
        swoscope_state.offset_mask = 8 * (SWOSCOPE_RECORDS - 1);
        swoscope_state.put_run = swoscope_put_run;
        swoscope_state.note_fault = swoscope_note_fault;
        swoscope_state.time_mask = 0xffffffffu >> (32 - bits);
        swoscope_open_ring(bits, hz);
        swoscope_state.ring = &swoscope_ring;
        result = swoscope_wrap_vectors();
    }
    swoscope_unmask(mask);
    return result;
}

#if SWOSCOPE_MAINLINE

/* The records are timed by the cycle counter, which this switches on. */
SWOSCOPE_INLINE int swoscope_start(void) {
    SWOSCOPE_WORD(0xe000edfcu) = SWOSCOPE_WORD(0xe000edfcu) | 1u << 24;
    SWOSCOPE_WORD(0xe0001fb0u) = 0xc5acce55u;
    SWOSCOPE_WORD(0xe0001000u) = SWOSCOPE_WORD(0xe0001000u) | 1u;
    if (SWOSCOPE_WORD(0xe0001000u) & 1u << 25) {
        return SWOSCOPE_NO_CYCLE_COUNTER;
    }
    return swoscope_open(&SWOSCOPE_WORD(0xe0001004u), 32, 0);
}

/* By a register of 32 bits that counts up at `hz`, such as &TIM2->CNT. */
SWOSCOPE_INLINE int swoscope_start_with_counter(const volatile uint32_t *counter, uint32_t hz) {
    return swoscope_open(counter, 32, hz);
}

#else

int swoscope_start(void)
    __attribute__((error("this core has no cycle counter: use swoscope_start_with_timer")));

/* By a timer that counts up at `hz`, and wraps after `bits` bits, from 16 to 32. */
SWOSCOPE_INLINE int swoscope_start_with_timer(uint32_t (*read)(void), uint32_t bits, uint32_t hz) {
    return swoscope_open(read, bits, hz);
}

#endif

/* ---- Marks ---- */

/* An ID is the address of a symbol in a section that takes no flash. The group gives a name one
 * symbol, however many files use it. */
#define SWOSCOPE_DEFINE(symbol)                                          \
    ".ifndef " symbol "\n"                                               \
    ".pushsection .swoscope,\"G\",%%progbits," symbol ",comdat\n"        \
    ".weak " symbol "\n" symbol ": .byte 0\n"                            \
    ".popsection\n"                                                      \
    ".endif\n"
#if SWOSCOPE_MAINLINE
#define SWOSCOPE_LOAD(symbol) "movw %0, #:lower16:" symbol
#else
#define SWOSCOPE_LOAD(symbol) "ldr %0, 1f\n b 2f\n .balign 4\n 1: .word " symbol "\n 2:"
#endif
#define SWOSCOPE_ID(symbol)                                                                       \
    __extension__({                                                                               \
        uint32_t swoscope_id;                                                                     \
        __asm__(SWOSCOPE_DEFINE("__swoscope_" symbol) SWOSCOPE_LOAD("__swoscope_" symbol)         \
                : "=l"(swoscope_id));                                                             \
        swoscope_id;                                                                              \
    })

/* `step` is 0 for ready, 1 for a start and 2 for an end. */
SWOSCOPE_INLINE uint32_t swoscope_mark(uint32_t step, uint32_t id) {
#ifdef SWOSCOPE_OVER_ITM
    *SWOSCOPE_BITS_AS(volatile uint8_t *, 0xe0000074u + 4 * step) = SWOSCOPE_AS(uint8_t, id);
#else
    swoscope_put(SWOSCOPE_KIND(step) | id << 10);
#endif
    return id;
}

SWOSCOPE_INLINE void swoscope_end_span(const uint32_t *id) { swoscope_mark(2, *id); }

/* Over the ITM, the lowest value of 24 bits stands for any that does not fit. */
SWOSCOPE_INLINE void swoscope_value(uint32_t id, int32_t value) {
    uint32_t bits = SWOSCOPE_AS(uint32_t, value);
#ifdef SWOSCOPE_OVER_ITM
    SWOSCOPE_WORD(0xe0000074u) = (bits + 0x800000u < 0x1000000u ? bits << 8 : 1u << 31) | id;
#else
    swoscope_put_with(SWOSCOPE_KIND(3) | id << 10, bits);
#endif
}

#define SWOSCOPE_READY(name) swoscope_mark(0, SWOSCOPE_ID("ready_" #name))
#define SWOSCOPE_BEGIN(name) swoscope_mark(1, SWOSCOPE_ID("span_" #name))
#define SWOSCOPE_END(name) swoscope_mark(2, SWOSCOPE_ID("span_" #name))
#define SWOSCOPE_LOCK(name) swoscope_mark(1, SWOSCOPE_ID("lock_" #name))
#define SWOSCOPE_UNLOCK(name) swoscope_mark(2, SWOSCOPE_ID("lock_" #name))
#define SWOSCOPE_VALUE(name, value) swoscope_value(SWOSCOPE_ID("value_" #name), value)
#define SWOSCOPE_SPAN(name)                                                            \
    __attribute__((cleanup(swoscope_end_span), unused)) const uint32_t swoscope_span_##name = \
        swoscope_mark(1, SWOSCOPE_ID("span_" #name))

#ifdef __clang__
#pragma clang diagnostic pop
#endif
#ifdef __cplusplus
}
#endif

#endif
#endif
