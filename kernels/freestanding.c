// What the compiler and the system's loader expect from a C library, which we do not link.
#include "common.h"

void *memcpy(void *restrict to, const void *restrict from, size_t count) {
  for (size_t i = 0; i < count; i++) ((char *)to)[i] = ((const char *)from)[i];
  return to;
}

void *memset(void *to, int value, size_t count) {
  for (size_t i = 0; i < count; i++) ((char *)to)[i] = (char)value;
  return to;
}

#ifdef _WIN32
int DllMainCRTStartup(void *module, unsigned reason, void *reserved) { return 1; }

// Windows grows a stack one page at a time, so a function with a large frame first calls this to
// touch each of its pages. The frame's size is in rax, or in x15 in units of 16 bytes.
#ifdef __x86_64__
__asm__(
    ".text\n"
    ".globl ___chkstk_ms\n"
    "___chkstk_ms:\n"
    "  push %rcx\n"
    "  push %rax\n"
    "  lea 24(%rsp), %rcx\n"
    "1:\n"
    "  sub $4096, %rcx\n"
    "  test %rcx, (%rcx)\n"
    "  sub $4096, %rax\n"
    "  jg 1b\n"
    "  pop %rax\n"
    "  pop %rcx\n"
    "  ret\n");
#else
__asm__(
    ".text\n"
    ".globl __chkstk\n"
    "__chkstk:\n"
    "  lsl x16, x15, #4\n"
    "  mov x17, sp\n"
    "1:\n"
    "  sub x17, x17, #4096\n"
    "  ldr xzr, [x17]\n"
    "  subs x16, x16, #4096\n"
    "  b.gt 1b\n"
    "  ret\n");
#endif
#endif
