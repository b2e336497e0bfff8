/* The symbols are those that LiteX's crt0.S uses. */
INCLUDE generated/regions.ld
ENTRY(_start)
SECTIONS {
    .text : { *crt0*(.text) *(.text .text.* .rodata .rodata.* .srodata .srodata.*) . = ALIGN(4); } > rom
    .data : { _fdata = .; *(.data .data.* .sdata .sdata.*) . = ALIGN(4); _edata = .; } > sram AT > rom
    .bss : { _fbss = .; *(.sbss .sbss.* .bss .bss.* COMMON) . = ALIGN(4); _ebss = .; } > sram
    /DISCARD/ : { *(.eh_frame) }
}
_fdata_rom = LOADADDR(.data);
_fstack = ORIGIN(sram) + LENGTH(sram);
