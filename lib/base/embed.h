/* A file of the source tree as a string in the program. The Makefile must name it as the object's
 * prerequisite. */
#pragma once

#define EMBED(name, path)                                                                    \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden"))) // NOLINT(bugprone-macro-parentheses)
