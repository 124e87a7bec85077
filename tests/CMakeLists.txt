find_package(GTest CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(GRPCURL grpcurl REQUIRED)

# Every test program writes a JUnit file here, from which scripts/list_skips.py lists the skips.
set(results ${CMAKE_CURRENT_BINARY_DIR}/results)
set(environment TENSORCMP_BIN=${CMAKE_BINARY_DIR}/bin GRPCURL=${GRPCURL})

# Each test program links only what its folder may use.
add_library(tensorcmp_test_backends STATIC support/backends.cc)
tensorcmp_export_headers(tensorcmp_test_backends)
target_link_libraries(tensorcmp_test_backends
  PUBLIC tensorcmp_kernels GTest::gmock GTest::gtest_main PRIVATE hwy::hwy)
if(TENSORCMP_CUDA)
  target_compile_definitions(tensorcmp_test_backends PRIVATE TENSORCMP_CUDA)
endif()
add_library(tensorcmp_test_support STATIC)
tensorcmp_add_unit(tensorcmp_test_support support
  core/model.cc support/data.cc support/files.cc support/process.cc)
if(TENSORCMP_SANITIZE)
  # Otherwise the model's own arithmetic takes most of a sanitized run, and it is not under test.
  target_compile_options(tensorcmp_test_support PRIVATE -fno-sanitize=all)
  set_target_properties(tensorcmp_test_support PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
endif()
target_link_libraries(tensorcmp_test_support PUBLIC tensorcmp_test_backends tensorcmp_net)

# Makes the program NAME_test. The CPU test NAME runs all of it but the tests with "cuda" in their
# names, and the CUDA test NAME.cuda runs those.
function(tensorcmp_add_test name)
  cmake_parse_arguments(arg "CPU;CUDA" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name}_test)
  tensorcmp_add_unit(${name}_test ${name} ${arg_SOURCES})
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${arg_LIBRARIES})
  # Tests do not need to be fast, and their builds do.
  target_compile_options(${name}_test PRIVATE -O0)
  if(arg_CPU)
    add_test(NAME ${name}
      COMMAND ${name}_test --gtest_filter=-*cuda* --gtest_output=xml:${results}/${name}.xml)
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}")
  endif()
  if(arg_CUDA)
    add_test(NAME ${name}.cuda
      COMMAND ${name}_test --gtest_filter=*cuda* --gtest_output=xml:${results}/${name}.cuda.xml)
    set_tests_properties(${name}.cuda PROPERTIES LABELS cuda
      ENVIRONMENT "${environment};CUDASIM_DEVICES=2" SKIP_REGULAR_EXPRESSION "CUDA test skipped")
  endif()
endfunction()

# Sets `variable` to the arguments with which Python runs pytest for the test `name`.
function(tensorcmp_pytest variable name)
  set(${variable} -B -m pytest -q -p no:cacheprovider --junit-xml=${results}/${name}.xml
    PARENT_SCOPE)
endfunction()

tensorcmp_add_test(kernels CPU CUDA
  SOURCES kernels/backend_test.cc kernels/fast_loops_test.cc kernels/tally_test.cc
    kernels/view_verdict_test.cc
  LIBRARIES tensorcmp_test_backends)
tensorcmp_add_test(core CPU CUDA
  SOURCES core/auto_test.cc core/baseline_test.cc core/explain_test.cc core/general_test.cc
    core/logits_test.cc core/mask_test.cc core/model_test.cc core/strided_test.cc core/vacuous_test.cc
    core/tosa_test.cc core/verdict_test.cc
  LIBRARIES tensorcmp_test_support)
tensorcmp_add_unit(core_test requests
  core/comparison_test.cc core/file_range_test.cc core/literal_test.cc core/names_test.cc
  core/quantization_test.cc core/request_test.cc core/settings_test.cc)
tensorcmp_add_test(server CPU CUDA
  SOURCES server/access_test.cc server/fallback_test.cc server/limits_test.cc
    server/patience_test.cc server/server_test.cc server/split_test.cc server/stall_test.cc
  LIBRARIES tensorcmp_test_support tensorcmp_server tensorcmp_client)
tensorcmp_add_test(client CPU CUDA
  SOURCES bench/answer_test.cc client/formats_test.cc client/many_pairs_test.cc
    client/matcher_test.cc client/pattern_index_test.cc client/report_test.cc client/view_test.cc
  LIBRARIES tensorcmp_test_support tensorcmp_bench_data)
tensorcmp_add_test(e2e CPU CUDA
  SOURCES e2e/cli_test.cc e2e/doctor_test.cc e2e/file_range_test.cc e2e/service_test.cc
    support/relay.cc
  LIBRARIES tensorcmp_test_support tensorcmp_client)
add_dependencies(e2e_test tensorcmp tensorcmp-server)
# With TENSORCMP_LONG set, these run at their full size.
tensorcmp_add_test(farm CPU CUDA
  SOURCES farm/connections_test.cc farm/crowd_test.cc farm/gpu_fault_test.cc farm/loss_test.cc
    farm/overload_test.cc farm/soak_test.cc farm/workload.cc
  LIBRARIES tensorcmp_test_support tensorcmp_client)
add_dependencies(farm_test tensorcmp tensorcmp-server)
add_subdirectory(fuzz)

# The benchmarks check their own answers. These run every row at a small size, and judge no time.
add_test(NAME bench COMMAND bench --shrink 12 --rounds 1 --benchmark_filter=^cpu/)

if(TENSORCMP_CUDA)
  include(cuda_tests.cmake)
endif()

tensorcmp_pytest(pytest python)
add_test(NAME python COMMAND Python3::Interpreter ${pytest} client e2e
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(python PROPERTIES ENVIRONMENT "${environment}")
if(TENSORCMP_SANITIZE)
  return() # The rest tests scripts and packages, which no sanitizer sees.
endif()

include(all_headers.cmake)
# The test `install` builds this against the installed library. It is here for the linter.
add_library(installed_headers OBJECT EXCLUDE_FROM_ALL install/headers.cc)
target_link_libraries(installed_headers PRIVATE tensorcmp_client)
tensorcmp_pytest(pytest scripts)
add_test(NAME scripts COMMAND Python3::Interpreter ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/scripts)
if(TENSORCMP_TOOLCHAIN)
  tensorcmp_pytest(pytest deploy)
  add_test(NAME deploy
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/deploy/run ${Python3_EXECUTABLE} ${pytest})
  tensorcmp_pytest(pytest install)
  add_test(NAME install COMMAND Python3::Interpreter ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/install)
  set_tests_properties(deploy install PROPERTIES
    ENVIRONMENT "${environment};CXX=${CMAKE_CXX_COMPILER}"
    ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${TENSORCMP_TOOLCHAIN}/env/bin)
  set_tests_properties(install PROPERTIES RESOURCE_LOCK build_folder) # It builds.
  add_subdirectory(python)
endif()
