cmake_minimum_required(VERSION 3.25)
project(tensorcmp VERSION 0.1.0 LANGUAGES CXX)

option(TENSORCMP_TESTS "Build the tests, benchmarks and examples" ON)
include(cmake/settings.cmake)
include(cmake/layers.cmake)

add_subdirectory(kernels)
if(TENSORCMP_SANITIZE STREQUAL address)
  # libFuzzer steers by what the other folders do. The kernels' loops would only slow it down.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fsanitize=fuzzer-no-link>)
endif()
add_subdirectory(proto)
add_subdirectory(core)
add_subdirectory(server)
add_subdirectory(client)

tensorcmp_check_layer(tensorcmp_kernels NEVER "^(gRPC|protobuf)::|^tensorcmp_")
tensorcmp_check_layer(tensorcmp_messages NEVER "^gRPC::|^tensorcmp_")
tensorcmp_check_layer(tensorcmp_core NEVER "^gRPC::|^tensorcmp_(stubs|server|client)")
tensorcmp_check_layer(tensorcmp-server NEVER "^tensorcmp_client")
tensorcmp_check_layer(tensorcmp NEVER "^tensorcmp_server")

if(TENSORCMP_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()

if(TENSORCMP_SANITIZE)
  include(cmake/precompile.cmake)
endif()
include(cmake/install.cmake)
