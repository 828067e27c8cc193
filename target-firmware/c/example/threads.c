/* FreeRTOS with the recorder. `control` has to wait for a bus that `logger` holds, an interrupt feeds
 * `average` through a queue, and `logger` starts short-lived threads of two names. */

#include "FreeRTOS.h"
#include "board.h"
#include "semphr.h"
#include "task.h"

static SemaphoreHandle_t bus;
static QueueHandle_t readings;

void Sample_IRQHandler(void) {
    const uint32_t reading = 8;
    BaseType_t has_woken = pdFALSE;
    xQueueSendFromISR(readings, &reading, &has_woken);
    portYIELD_FROM_ISR(has_woken);
}

static void average(void *unused) {
    (void)unused;
    for (float sum = 0.0f;;) {
        uint32_t reading;
        xQueueReceive(readings, &reading, portMAX_DELAY);
        sum += (float)reading / 4.0f;
        SWOSCOPE_VALUE(sum, (int32_t)sum);
    }
}

static void control(void *unused) {
    (void)unused;
    for (;;) {
        vTaskDelay(7);
        xSemaphoreTake(bus, portMAX_DELAY);
        pend(SAMPLE_LINE);
        work(400);
        xSemaphoreGive(bus);
    }
}

static void job(void *unused) {
    (void)unused;
    work(300);
    vTaskDelete(NULL);
}

static void logger(void *unused) {
    (void)unused;
    for (uint32_t round = 0;; round++) {
        xSemaphoreTake(bus, portMAX_DELAY);
        work(9000 + round % 7 * 1000);
        xSemaphoreGive(bus);
        if (round % 5 == 0) {
            xTaskCreate(job, round % 2 ? "erase sector" : "flush", configMINIMAL_STACK_SIZE, NULL, 2, NULL);
        }
        vTaskDelay(4);
    }
}

void vApplicationIdleHook(void) { __asm__ volatile("wfi\n isb"); }

int main(void) {
    start_recorder();

    enable(SAMPLE_LINE, 0x60);
    bus = xSemaphoreCreateMutex();
    readings = xQueueCreate(4, sizeof(uint32_t));
    xTaskCreate(logger, "logger", configMINIMAL_STACK_SIZE, NULL, 1, NULL);
    xTaskCreate(control, "control", configMINIMAL_STACK_SIZE, NULL, 3, NULL);
    xTaskCreate(average, "average", configMINIMAL_STACK_SIZE, NULL, 4, NULL);
    vTaskStartScheduler();
}
