// Which instruction sets the CPU's loops are compiled for. It comes before Highway's headers.
#pragma once

// These would add build time and no speed, or have vectors whose size is unknown when compiling.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | HWY_RVV)
