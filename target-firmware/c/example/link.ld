/* Like the one that STM32CubeIDE writes, it has no place for the ring. The linker finds one. */
MEMORY
{
  FLASH (rx) : ORIGIN = flash, LENGTH = 256K
  RAM (rw)   : ORIGIN = 0x20000000, LENGTH = ram_bytes
}
ENTRY(Reset_Handler)
stack_top = ORIGIN(RAM) + LENGTH(RAM);

SECTIONS
{
  .text : { KEEP(*(.vectors)) *(.text* .rodata*) . = ALIGN(4); } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  .data : { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
  data_image = LOADADDR(.data);
  .bss : { bss_start = .; *(.bss* COMMON) . = ALIGN(4); bss_end = .; } > RAM
}
