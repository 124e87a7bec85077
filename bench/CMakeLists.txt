find_package(absl CONFIG REQUIRED)
find_package(benchmark CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)

# The tests count instructions on the same data.
add_library(tensorcmp_bench_data STATIC)
tensorcmp_add_unit(tensorcmp_bench_data data answer.cc data.cc host_preparer.cc)
tensorcmp_export_headers(tensorcmp_bench_data)
target_link_libraries(tensorcmp_bench_data PUBLIC tensorcmp_client)

add_executable(bench cpu_rows.cc) # Highway has it include itself.
tensorcmp_add_unit(bench races main.cc race.cc reporter.cc rows.cc)
set_target_properties(bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
target_link_libraries(bench PRIVATE
  tensorcmp_bench_data absl::str_format benchmark::benchmark CLI11::CLI11 hwy::hwy)
target_compile_options(bench PRIVATE ${TENSORCMP_LIGHT_OPTIMIZATION})
if(NOT TENSORCMP_SANITIZE)
  set_source_files_properties(cpu_rows.cc PROPERTIES COMPILE_OPTIONS -O3) # It holds the plain read.
endif()

if(TENSORCMP_CUDA)
  tensorcmp_add_device_library(tensorcmp_bench_device UNIT plain_sum.cu prepare_kernels.cu)
  tensorcmp_add_unit(tensorcmp_bench_data data gpu_preparer.cc)
  target_link_libraries(tensorcmp_bench_data PUBLIC tensorcmp_bench_device)
  tensorcmp_add_unit(bench races gpu_rows.cc)
  target_compile_definitions(bench PRIVATE TENSORCMP_CUDA)
endif()
