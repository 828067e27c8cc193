/* Drives SEGGER's recorder through the same round again and again, on a clock of its own making. */

#include "SEGGER_RTT.h"
#include "SEGGER_SYSVIEW.h"

#define WORKER 0x20001000u
#define ROUND_TICKS 1000u
#define ICSR (*(volatile unsigned *)0xe000ed04u)
#define PENDSTSET (1u << 26)

static unsigned round_start, now;

unsigned systemview_get_timestamp(void) { return now; }
static void at(unsigned ticks) { now = round_start + ticks; }

static void list_threads(void) {
    SEGGER_SYSVIEW_TASKINFO worker = {.TaskID = WORKER, .sName = "worker", .Prio = 3};
    SEGGER_SYSVIEW_SendTaskInfo(&worker);
}

static void describe(void) {
    SEGGER_SYSVIEW_SendSysDesc("N=Rounds,O=FreeRTOS,I#15=Tick");
    SEGGER_SYSVIEW_NameMarker(7, "filter");
}

static void tick(void) {
    SEGGER_SYSVIEW_RecordEnterISR();
    at(10), SEGGER_SYSVIEW_OnTaskStartReady(WORKER);
    at(20), SEGGER_SYSVIEW_RecordExitISRToScheduler();
}

__attribute__((noinline)) void after_ten_rounds(void) { __asm volatile(""); }

void reset(void) {
    static const SEGGER_SYSVIEW_OS_API kernel = {0, list_threads};
    SEGGER_RTT_Init();
    SEGGER_SYSVIEW_Init(1000000, 16000000, &kernel, describe);
    SEGGER_SYSVIEW_SetRAMBase(0x20000000u);
    for (unsigned round = 1;; round++) {
        round_start += ROUND_TICKS;
        at(0), ICSR = PENDSTSET;
        __asm volatile("isb" ::: "memory");
        at(30), SEGGER_SYSVIEW_OnTaskStartExec(WORKER);
        at(40), SEGGER_SYSVIEW_MarkStart(7);
        at(140), SEGGER_SYSVIEW_MarkStop(7);
        at(150), SEGGER_SYSVIEW_PrintfHost("round %u", round);
        at(200), SEGGER_SYSVIEW_OnTaskStopReady(WORKER, 4);
        at(210), SEGGER_SYSVIEW_OnIdle();
        if (round % 10 == 0) {
            after_ten_rounds();
        }
    }
}

__attribute__((section(".vectors"), used)) static void (*const vectors[16])(void) = {
    (void (*)(void))0x20020000u, reset, [15] = tick};
