# cmake -B build && cmake --build build
cmake_minimum_required(VERSION 3.18)
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
project(swoscope-example C)

set(FREERTOS_KERNEL "" CACHE PATH "A copy of FreeRTOS-Kernel, to build the example with threads too")
option(TIMER "Time the records by TIM5, since QEMU has no cycle counter")

# This is all that a project of your own needs.
add_subdirectory(.. swoscope)

function(add_firmware name)
    cmake_parse_arguments(PARSE_ARGV 1 "" "" "FLASH;RAM_BYTES" "CPU;SOURCES")
    add_executable(${name} ${_SOURCES} startup.c)
    target_link_libraries(${name} swoscope)
    target_compile_definitions(${name} PRIVATE $<$<BOOL:${TIMER}>:TIMER>)
    target_compile_options(${name} PRIVATE ${_CPU} -O2 -g -Wall -Wextra -Werror -ffunction-sections)
    target_link_options(${name} PRIVATE ${_CPU} -nostartfiles --specs=nano.specs
        -Wl,--gc-sections,--fatal-warnings,--defsym=flash=${_FLASH},--defsym=ram_bytes=${_RAM_BYTES}
        -T ${CMAKE_CURRENT_SOURCE_DIR}/link.ld)
endfunction()

set(nucleo CPU -mcpu=cortex-m4 -mfloat-abi=hard FLASH 0x08000000 RAM_BYTES 0x18000)
set(microbit CPU -mcpu=cortex-m0 FLASH 0 RAM_BYTES 0x4000)
add_firmware(nucleo ${nucleo} SOURCES crash.c nucleo.c)
add_firmware(microbit ${microbit} SOURCES crash.c microbit.c)
add_firmware(microbit-fixed-vectors ${microbit} SOURCES crash.c microbit.c)
target_compile_definitions(microbit-fixed-vectors PRIVATE SWOSCOPE_NO_VECTORS)

if(FREERTOS_KERNEL)
    set(port portable/GCC/ARM_CM4F)
    set(kernel tasks.c list.c queue.c ${port}/port.c portable/MemMang/heap_4.c)
    list(TRANSFORM kernel PREPEND ${FREERTOS_KERNEL}/)
    add_firmware(freertos ${nucleo} SOURCES threads.c nucleo.c ${kernel})
    target_include_directories(freertos PRIVATE . ${FREERTOS_KERNEL}/include ${FREERTOS_KERNEL}/${port})
endif()
