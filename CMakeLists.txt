cmake_minimum_required(VERSION 3.25)
project(tensorcmp VERSION 0.1.0 LANGUAGES CXX)

option(TENSORCMP_TESTS "Build the tests, benchmarks and examples" ON)
include(cmake/settings.cmake)
include(cmake/layers.cmake)
include(cmake/units.cmake)
include(cmake/device_code.cmake)

add_subdirectory(kernels) # It adds base.
if(TENSORCMP_SANITIZE STREQUAL address)
  target_compile_options(tensorcmp_base PRIVATE -fsanitize=fuzzer-no-link)
  # libFuzzer steers by what the next folders do. The kernels' loops would only slow it down.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fsanitize=fuzzer-no-link>)
endif()
add_subdirectory(proto)
add_subdirectory(core)
add_subdirectory(net)
add_subdirectory(client)
if(TENSORCMP_SANITIZE STREQUAL address)
  # No fuzzer reaches the rest.
  set(coverage inline-8bit-counters,indirect-calls,trace-cmp,pc-table,stack-depth)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-sanitize-coverage=${coverage}>)
endif()
add_subdirectory(server)

# Of our libraries, the kernels may link only base and their own tensorcmp_device.
tensorcmp_check_layer(tensorcmp_kernels NEVER "^(gRPC|protobuf)::|^tensorcmp_[^bd]")
tensorcmp_check_layer(tensorcmp_messages NEVER "^gRPC::|^tensorcmp_")
tensorcmp_check_layer(tensorcmp_core NEVER "^gRPC::|^tensorcmp_(stubs|net|server|client)")
tensorcmp_check_layer(tensorcmp-server NEVER "^tensorcmp_client")
tensorcmp_check_layer(tensorcmp NEVER "^tensorcmp_server")

if(TENSORCMP_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()

if(TENSORCMP_UNITY)
  include(cmake/precompile.cmake)
endif()
include(cmake/install.cmake)
