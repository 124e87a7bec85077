// Which instruction sets the CPU's loops are compiled for. It comes before Highway's headers.
#pragma once

// SSE4's loops touch the same bytes as SSE2's, so a sanitizer need not see both.
#ifdef TENSORCMP_SANITIZED
#define TENSORCMP_UNSANITIZED_TARGETS HWY_SSE4
#else
#define TENSORCMP_UNSANITIZED_TARGETS 0
#endif

// These would add build time and no speed, or have vectors whose size is unknown when compiling.
#define HWY_DISABLED_TARGETS                                                                \
  (TENSORCMP_UNSANITIZED_TARGETS | HWY_SSSE3 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | \
   HWY_AVX10_2 | HWY_ALL_SVE | HWY_RVV)
