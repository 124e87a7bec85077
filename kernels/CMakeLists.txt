# Also builds by itself: cmake -S kernels -B build-kernels
cmake_minimum_required(VERSION 3.25)
project(tensorcmp_kernels LANGUAGES CXX)
include(../cmake/settings.cmake)
include(../cmake/layers.cmake)
include(../cmake/units.cmake)
include(../cmake/device_code.cmake)

if(NOT TARGET tensorcmp_base)
  add_subdirectory(../base base)
endif()
find_package(hwy CONFIG REQUIRED)
find_package(TBB CONFIG REQUIRED)

# Highway has each of these include itself once for each instruction set, so they stand alone.
add_library(tensorcmp_kernels STATIC
  cpu/auto_scan.cc cpu/error_scan.cc cpu/expected_scan.cc cpu/general_scan.cc cpu/logits.cc
  cpu/scan.cc cpu/transpose.cc cpu/verdict_scan.cc)
# GCC's replacement of temporaries stretches their lives, and spills the loops' sums to the stack.
target_compile_options(tensorcmp_kernels PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-tree-ter>)
if(TENSORCMP_SANITIZE STREQUAL thread)
  set(workers plain_workers.cc)
  # The threads do the same for every instruction set, so one is enough.
  target_compile_definitions(tensorcmp_kernels PRIVATE HWY_COMPILE_ONLY_STATIC)
else()
  set(workers workers.cc)
endif()
tensorcmp_add_unit(tensorcmp_kernels host
  auto_backend.cc cpu/cpu_backend.cc cpu/gather.cc cpu/rescale.cc cpu/verdict_views.cc
  cpu/views.cc reduce/row_tally.cc reduce/slice.cc reduce/subtree.cc rules/plan.cc ${workers})
tensorcmp_export_headers(tensorcmp_kernels)
target_link_libraries(tensorcmp_kernels PUBLIC tensorcmp_base PRIVATE hwy::hwy TBB::tbb)

if(TENSORCMP_CUDA)
  tensorcmp_add_unit(tensorcmp_kernels cuda_host
    cuda/buffers.cc cuda/context.cc cuda/cuda_backend.cc cuda/gpu.cc cuda/ring.cc cuda/slot.cc cuda/trace.cc)
  tensorcmp_add_device_library(tensorcmp_device
    UNIT cuda/auto.cu cuda/expected.cu cuda/gather.cu cuda/general.cu cuda/list.cu cuda/logits.cu cuda/merge.cu cuda/rescale.cu
      cuda/sample.cu cuda/scan.cu cuda/reduce.cu
    ALONE cuda/scan_alike.cu cuda/scan_dot_product.cu cuda/scan_masked.cu cuda/scan_mixed.cu
      cuda/verdict.cu)
  target_link_libraries(tensorcmp_kernels PRIVATE tensorcmp_device ${CMAKE_DL_LIBS})
else()
  target_sources(tensorcmp_kernels PRIVATE cuda/no_cuda.cc)
endif()
