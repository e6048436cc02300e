/* Embeds a file of the source tree in the program at build time. EMBED(name, "path") declares `const char
 * name[]`, which holds the file's bytes and a final NUL. The compiler's dependency files do not list the
 * embedded file, so the Makefile must name it as a prerequisite of the object. */
#pragma once

#define EMBED(name, path)                                                                    \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden"))) // NOLINT(bugprone-macro-parentheses)
