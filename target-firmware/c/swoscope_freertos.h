/* Include this at the end of FreeRTOSConfig.h, and call swoscope_start() before the first thread is
 * created. Every switch, wake, wait and inherited priority then goes to the ring.
 *
 * MIT OR Apache-2.0 */

#if !defined(SWOSCOPE_FREERTOS_H) && !defined(__ASSEMBLER__) && !defined(SWOSCOPE_OFF)
#define SWOSCOPE_FREERTOS_H

#include "swoscope.h"

#define SWOSCOPE_RUNS SWOSCOPE_KIND(5)
#define SWOSCOPE_WOKEN SWOSCOPE_KIND(6)
#define SWOSCOPE_UNBLOCKED SWOSCOPE_KIND(7)
#define SWOSCOPE_BLOCKED SWOSCOPE_KIND(8)
#define SWOSCOPE_WAITS_FOR SWOSCOPE_KIND(9)
#define SWOSCOPE_PRIORITY SWOSCOPE_KIND(10)
#define SWOSCOPE_NAME SWOSCOPE_KIND(11)
#define SWOSCOPE_CREATED SWOSCOPE_KIND(12)
#define SWOSCOPE_ENDED SWOSCOPE_KIND(13)

SWOSCOPE_FUNCTION void swoscope_put_thread(const void *thread, uint32_t priority, const char *name) {
    volatile struct swoscope_storage *ring = swoscope_state.ring;
    while (ring && *name) {
        uint32_t letters = 0, shift, mask;
        for (shift = 0; shift < 32 && *name; shift += 8) {
            letters |= (SWOSCOPE_AS(uint32_t, *name++) & 0xffu) << shift;
        }
        mask = swoscope_mask();
        swoscope_publish(ring, swoscope_store(ring, ring->count, letters, SWOSCOPE_NAME));
        swoscope_unmask(mask);
    }
    swoscope_put_with(SWOSCOPE_CREATED | priority << 10, SWOSCOPE_ADDRESS(thread));
}

#define SWOSCOPE_CURRENT_BLOCKS() swoscope_put_address(SWOSCOPE_BLOCKED, pxCurrentTCB)
#define SWOSCOPE_WAITS_IN(list) swoscope_put_address(SWOSCOPE_WAITS_FOR, &(list))
#define SWOSCOPE_GETS_PRIORITY(thread, priority) \
    swoscope_put_with(SWOSCOPE_PRIORITY | (priority) << 10, SWOSCOPE_ADDRESS(thread))

/* A ready thread that inherits a priority also goes into another ready list, which is no wake. */
#if configUSE_MUTEXES
#define traceMOVED_TASK_TO_READY_STATE(thread) \
    swoscope_put_address((thread)->uxPriority == (thread)->uxBasePriority ? SWOSCOPE_WOKEN : SWOSCOPE_UNBLOCKED, thread)
#else
#define traceMOVED_TASK_TO_READY_STATE(thread) swoscope_put_address(SWOSCOPE_WOKEN, thread)
#endif

#define traceTASK_SWITCHED_IN() swoscope_put_address(SWOSCOPE_RUNS, pxCurrentTCB)
#define traceTASK_CREATE(thread) swoscope_put_thread(thread, (thread)->uxPriority, (thread)->pcTaskName)
#define traceTASK_DELETE(thread) swoscope_put_address(SWOSCOPE_ENDED, thread)
#define traceTASK_SUSPEND(thread) swoscope_put_address(SWOSCOPE_BLOCKED, thread)
#define traceTASK_PRIORITY_INHERIT(thread, priority) SWOSCOPE_GETS_PRIORITY(thread, priority)
#define traceTASK_PRIORITY_DISINHERIT(thread, priority) SWOSCOPE_GETS_PRIORITY(thread, priority)
#define traceTASK_DELAY() SWOSCOPE_CURRENT_BLOCKS()
#define traceTASK_DELAY_UNTIL(...) SWOSCOPE_CURRENT_BLOCKS()
#define traceTASK_NOTIFY_TAKE_BLOCK(...) SWOSCOPE_CURRENT_BLOCKS()
#define traceTASK_NOTIFY_WAIT_BLOCK(...) SWOSCOPE_CURRENT_BLOCKS()
#define traceBLOCKING_ON_QUEUE_RECEIVE(queue) SWOSCOPE_WAITS_IN((queue)->xTasksWaitingToReceive)
#define traceBLOCKING_ON_QUEUE_PEEK(queue) SWOSCOPE_WAITS_IN((queue)->xTasksWaitingToReceive)
#define traceBLOCKING_ON_QUEUE_SEND(queue) SWOSCOPE_WAITS_IN((queue)->xTasksWaitingToSend)
#define traceEVENT_GROUP_WAIT_BITS_BLOCK(...) SWOSCOPE_WAITS_IN(pxEventBits->xTasksWaitingForBits)
#define traceEVENT_GROUP_SYNC_BLOCK(...) SWOSCOPE_WAITS_IN(pxEventBits->xTasksWaitingForBits)

#endif
