# Precompiles the outside headers that nearly every unit includes. A unit can use them only if it is
# optimized as they were, so there is one set for libraries and one for tests.
function(tensorcmp_precompile name)
  cmake_parse_arguments(arg "" "" "HEADERS;LIBRARIES;OPTIONS;FOR" ${ARGN})
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  add_dependencies(${name} tensorcmp_generated)
  target_link_libraries(${name} PRIVATE tensorcmp_messages ${arg_LIBRARIES})
  target_compile_options(${name} PRIVATE ${arg_OPTIONS})
  target_precompile_headers(${name} PRIVATE ${arg_HEADERS}
    <algorithm> <chrono> <filesystem> <fstream> <future> <iostream> <random> <ranges> <thread>
    <absl/status/statusor.h> <absl/strings/str_format.h> <absl/strings/str_join.h>
    <absl/strings/str_split.h> <google/protobuf/util/json_util.h> <tensorcmp/v1/service.pb.h>)
  foreach(target IN LISTS arg_FOR)
    if(TARGET ${target})
      target_precompile_headers(${target} REUSE_FROM ${name})
    endif()
  endforeach()
endfunction()

set(optimized tensorcmp_core tensorcmp_net tensorcmp_formats tensorcmp_test_support
  file_fuzz_target report_fuzz_target request_fuzz_target text_fuzz_target)
set(unoptimized core_test server_test client_test e2e_test farm_test budget_test layers_test
  all_headers)
# These have no long loops. Under a sanitizer, optimizing them costs more time than it saves.
set(loopless tensorcmp_stubs tensorcmp_server tensorcmp_client tensorcmp_bench_data stalled_client
  library_example)
if(TENSORCMP_SANITIZE)
  list(APPEND unoptimized ${loopless} tensorcmp_cli tensorcmp_server_main)
  foreach(target IN LISTS loopless ITEMS tensorcmp_messages)
    if(TARGET ${target})
      target_compile_options(${target} PRIVATE -O0)
    endif()
  endforeach()
else()
  list(APPEND optimized ${loopless})
endif()

tensorcmp_precompile(library_headers FOR ${optimized})
if(TENSORCMP_TESTS)
  find_package(GTest CONFIG REQUIRED)
  tensorcmp_precompile(test_headers HEADERS <gmock/gmock.h> LIBRARIES GTest::gmock OPTIONS -O0
    FOR ${unoptimized})
endif()
