find_package(GTest CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(GRPCURL grpcurl REQUIRED)

# Each test program links only what its folder may use.
add_library(tensorcmp_test_backends STATIC support/backends.cc)
tensorcmp_export_headers(tensorcmp_test_backends)
target_link_libraries(tensorcmp_test_backends
  PUBLIC tensorcmp_kernels GTest::gmock GTest::gtest_main PRIVATE hwy::hwy)
add_library(tensorcmp_test_support STATIC support/data.cc support/files.cc support/process.cc)
target_link_libraries(tensorcmp_test_support PUBLIC tensorcmp_test_backends tensorcmp_core)

# Registers NAME, and with CUDA also NAME.cuda: the tests with "cuda" in their names.
function(tensorcmp_add_test name)
  cmake_parse_arguments(arg CUDA "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name}_test ${arg_SOURCES})
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${arg_LIBRARIES})
  # Tests do not need to be fast, and their builds do.
  target_compile_options(${name}_test PRIVATE -O0)
  set(environment TENSORCMP_BIN=${CMAKE_BINARY_DIR}/bin GRPCURL=${GRPCURL})
  add_test(NAME ${name} COMMAND ${name}_test --gtest_filter=-*cuda*)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}")
  if(arg_CUDA)
    add_test(NAME ${name}.cuda COMMAND ${name}_test --gtest_filter=*cuda*)
    set_tests_properties(${name}.cuda PROPERTIES LABELS cuda
      ENVIRONMENT "${environment};CUDASIM_DEVICES=2" SKIP_REGULAR_EXPRESSION "CUDA test skipped")
  endif()
endfunction()

tensorcmp_add_test(kernels CUDA
  SOURCES kernels/backend_test.cc kernels/tally_test.cc
  LIBRARIES tensorcmp_test_backends)
if(TENSORCMP_CUDA)
  target_sources(kernels_test PRIVATE kernels/cuda_test.cc)
  target_link_libraries(kernels_test PRIVATE CUDA::cudart)
  target_link_options(kernels_test PRIVATE LINKER:--wrap=cudaMalloc,--wrap=cudaMallocHost)
  find_program(CUOBJDUMP cuobjdump HINTS ${CUDAToolkit_BIN_DIR} REQUIRED)
  tensorcmp_add_test(budget CUDA
    SOURCES bench/counted_test.cc bench/resources_test.cc
    LIBRARIES tensorcmp_test_support tensorcmp_bench_data CUDA::cudart nlohmann_json::nlohmann_json)
  add_dependencies(budget_test tensorcmp-server)
  set_property(TEST budget APPEND PROPERTY ENVIRONMENT CUOBJDUMP=${CUOBJDUMP})
  set_property(TEST budget.cuda APPEND PROPERTY
    ENVIRONMENT CUDASIM_STATS=${CMAKE_CURRENT_BINARY_DIR}/launches.jsonl)
endif()

tensorcmp_add_test(core CUDA
  SOURCES core/baseline_test.cc core/comparison_test.cc core/explain_test.cc
    core/file_range_test.cc core/general_test.cc core/literal_test.cc core/logits_test.cc
    core/mask_test.cc core/model.cc core/model_test.cc core/names_test.cc core/quantization_test.cc
    core/request_test.cc core/settings_test.cc core/strided_test.cc
  LIBRARIES tensorcmp_test_support)
set_source_files_properties(core/model.cc PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
tensorcmp_add_test(server CUDA
  SOURCES server/access_test.cc server/fallback_test.cc server/limits_test.cc
    server/patience_test.cc server/server_test.cc server/stall_test.cc
  LIBRARIES tensorcmp_test_support tensorcmp_server tensorcmp_client)
tensorcmp_add_test(client CUDA
  SOURCES bench/answer_test.cc client/formats_test.cc client/many_pairs_test.cc
    client/matcher_test.cc client/report_test.cc client/view_test.cc
  LIBRARIES tensorcmp_test_support tensorcmp_bench_data)
tensorcmp_add_test(e2e CUDA
  SOURCES e2e/cli_test.cc e2e/doctor_test.cc e2e/file_range_test.cc e2e/service_test.cc
    support/relay.cc
  LIBRARIES tensorcmp_test_support tensorcmp_client)
add_dependencies(e2e_test tensorcmp tensorcmp-server)
if(TENSORCMP_CUDA)
  target_sources(e2e_test PRIVATE e2e/handle_test.cc e2e/raw_handle_test.cc support/gpu_fixture.cc)
  target_link_libraries(e2e_test PRIVATE CUDA::cudart tensorcmp_stubs)
  add_executable(stalled_client e2e/stalled_client.cc)
  set_target_properties(stalled_client PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
  target_link_libraries(stalled_client PRIVATE tensorcmp_client)
  add_dependencies(e2e_test stalled_client)
endif()

# With TENSORCMP_LONG set, these run at their full size.
tensorcmp_add_test(farm CUDA
  SOURCES farm/gpu_fault_test.cc farm/loss_test.cc farm/overload_test.cc farm/soak_test.cc
    farm/workload.cc
  LIBRARIES tensorcmp_test_support tensorcmp_client)
add_dependencies(farm_test tensorcmp tensorcmp-server)
if(TENSORCMP_CUDA)
  add_library(nvtx_spy MODULE farm/nvtx_spy.cc)
  target_link_libraries(nvtx_spy PRIVATE CUDA::toolkit)
  set_target_properties(nvtx_spy PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
  add_dependencies(farm_test nvtx_spy)
endif()
add_subdirectory(fuzz)

# The benchmarks check their own answers. These run every row at a small size, and judge no time.
add_test(NAME bench COMMAND bench --shrink 12 --rounds 1 --benchmark_filter=^cpu/)
if(TENSORCMP_CUDA)
  add_test(NAME bench.cuda COMMAND bench --shrink 12 --rounds 1 --benchmark_filter=-^cpu/)
  set_tests_properties(bench.cuda PROPERTIES LABELS cuda SKIP_REGULAR_EXPRESSION "no usable GPU")
endif()

set(pytest -B -m pytest -q -p no:cacheprovider)
set(environment TENSORCMP_BIN=${CMAKE_BINARY_DIR}/bin GRPCURL=${GRPCURL})
add_test(NAME python COMMAND Python3::Interpreter ${pytest} client e2e scripts
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(python PROPERTIES ENVIRONMENT "${environment}")
if(TENSORCMP_TOOLCHAIN AND NOT TENSORCMP_SANITIZE)
  add_test(NAME deploy
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/deploy/run ${Python3_EXECUTABLE} ${pytest})
  add_test(NAME install COMMAND Python3::Interpreter ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/install)
  set_tests_properties(deploy install PROPERTIES
    ENVIRONMENT "${environment};CXX=${CMAKE_CXX_COMPILER}"
    ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${TENSORCMP_TOOLCHAIN}/env/bin)
  set_tests_properties(install PROPERTIES RUN_SERIAL ON) # It builds.
  add_subdirectory(python)
endif()
