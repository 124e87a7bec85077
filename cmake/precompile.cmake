# Most of a file's compile time goes to protobuf's, abseil's and GoogleTest's headers. Only the
# sanitizers' builds precompile them: clang-tidy could not read GCC's, and the default build shows
# that each file includes what it needs.
foreach(target tensorcmp_core tensorcmp_server tensorcmp_client tensorcmp bench
    core_test server_test client_test e2e_test farm_test)
  if(NOT TARGET ${target})
    continue()
  endif()
  set(headers <kernels/backend.h> <tensorcmp/v1/service.pb.h>)
  if(target MATCHES _test$)
    list(APPEND headers <gmock/gmock.h>)
  endif()
  list(TRANSFORM headers REPLACE ">" "$<ANGLE-R>")
  target_precompile_headers(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${headers}>")
endforeach()
