// Finds the paths that this processor and its operating system can run, and keeps the choice.
#include "path.h"

enum { MOST_PATHS = 6 };

#if defined(__x86_64__)
#include <cpuid.h>

static bool has_all(uint64_t bits, uint64_t wanted) { return (bits & wanted) == wanted; }

static int find_fast_paths(const Path **paths) {
  enum { YMM_STATE = 0x06, ZMM_STATE = 0xe6 };
  unsigned eax, ebx, ecx, edx;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx)) return 0;
  if (!has_all(ecx, bit_OSXSAVE | bit_AVX | bit_FMA)) return 0;
  // The system must also save the wide registers when it switches threads.
  unsigned saved;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
  if (!has_all(saved, YMM_STATE)) return 0;
  if (!__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) || !has_all(ebx, bit_AVX2)) return 0;
  bool avx512 = has_all(saved, ZMM_STATE) &&
                has_all(ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
  bool avx512_vnni = avx512 && has_all(ecx, bit_AVX512VNNI);
  bool avx_vnni =
      eax >= 1 && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && has_all(eax, bit_AVXVNNI);

  int count = 0;
  if (avx512_vnni) paths[count++] = &avx512_vnni_path;
  if (avx_vnni) paths[count++] = &avx_vnni_path;
  if (avx512) paths[count++] = &avx512_path;
  paths[count++] = &avx2_path;
  return count;
}

#elif defined(__aarch64__)

#if defined(__APPLE__)
static bool has_dot_product(void) { return true; }  // Every Arm processor in a Mac has it.
#elif defined(_WIN32)
__declspec(dllimport) int IsProcessorFeaturePresent(unsigned feature);

static bool has_dot_product(void) {
  enum { PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE = 43 };
  return IsProcessorFeaturePresent(PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE);
}
#else
unsigned long getauxval(unsigned long kind);  // The process's own C library has it.

static bool has_dot_product(void) {
  enum { AT_HWCAP = 16, HWCAP_ASIMDDP = 1 << 20 };
  return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
}
#endif

static int find_fast_paths(const Path **paths) {
  paths[0] = &neon_dot_path;
  return has_dot_product();
}

#else
static int find_fast_paths(const Path **paths) { return 0; }
#endif

// Returns the path at `index`, fastest first, or NULL.
static const Path *available_path(int index) {
  const Path *paths[MOST_PATHS];
  int count = find_fast_paths(paths);
  paths[count++] = &reference_path;
  return index >= 0 && index < count ? paths[index] : NULL;
}

static bool same_text(const char *a, const char *b) {
  while (*a && *a == *b) a++, b++;
  return *a == *b;
}

static const Path *_Atomic chosen;

const Path *current_path(void) {
  if (!chosen) chosen = available_path(0);
  return chosen;
}

EXPORT const char *earmark_path_name(int index) {
  const Path *path = available_path(index);
  return path ? path->name : NULL;
}

EXPORT int earmark_use_path(const char *name) {
  const Path *path;
  for (int index = 0; name && (path = available_path(index)); index++) {
    if (same_text(path->name, name)) {
      chosen = path;
      return 1;
    }
  }
  return 0;
}

EXPORT const char *earmark_current_path(void) { return current_path()->name; }

EXPORT const char *earmark_build_id(void) { return BUILD_ID; }
