find_package(absl CONFIG REQUIRED)
find_package(benchmark CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)

# The tests count instructions on the same data.
add_library(tensorcmp_bench_data STATIC answer.cc data.cc)
tensorcmp_export_headers(tensorcmp_bench_data)
target_link_libraries(tensorcmp_bench_data PUBLIC tensorcmp_client)

add_executable(bench cpu_rows.cc main.cc race.cc rows.cc)
set_target_properties(bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
target_link_libraries(bench PRIVATE
  tensorcmp_bench_data absl::str_format benchmark::benchmark CLI11::CLI11 hwy::hwy)
if(TENSORCMP_CUDA)
  target_sources(bench PRIVATE gpu_rows.cc plain_sum.cu)
  target_link_libraries(bench PRIVATE CUDA::cudart)
endif()
