find_package(Protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
set(messages tensorcmp/v1/tensor tensorcmp/v1/options tensorcmp/v1/diagnosis tensorcmp/v1/report
  tensorcmp/v1/tosa tensorcmp/v1/run tensorcmp/v1/diff tensorcmp/v1/server_info tensorcmp/v1/service)
set(services tensorcmp/v1/service grpc/health/v1/health)

list(TRANSFORM services APPEND .proto OUTPUT_VARIABLE service_protos)
list(TRANSFORM messages APPEND .proto OUTPUT_VARIABLE protos)
list(APPEND protos grpc/health/v1/health.proto)
list(TRANSFORM messages REPLACE ".+" "${generated}/\\0.pb.cc" OUTPUT_VARIABLE message_sources)
list(TRANSFORM services REPLACE ".+" "${generated}/\\0.grpc.pb.cc" OUTPUT_VARIABLE stub_sources)
list(APPEND stub_sources ${generated}/grpc/health/v1/health.pb.cc)
list(TRANSFORM message_sources REPLACE "cc$" "h" OUTPUT_VARIABLE message_headers)
list(TRANSFORM stub_sources REPLACE "cc$" "h" OUTPUT_VARIABLE stub_headers)

add_custom_command(
  OUTPUT ${message_sources} ${message_headers} ${stub_sources} ${stub_headers}
  COMMAND protobuf::protoc --cpp_out=${generated} ${protos}
  COMMAND protobuf::protoc --grpc_out=${generated}
    --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${service_protos}
  DEPENDS ${protos}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
add_custom_target(tensorcmp_generated DEPENDS ${message_sources} ${stub_sources})

add_library(tensorcmp_messages STATIC ${message_sources})
if(TENSORCMP_TOOLCHAIN)
  # The pinned protoc gives every file private tables with these names, so each file's get a suffix.
  set(renames "")
  foreach(table _static_init2_ file_message_globals file_reflection_data schemas)
    string(APPEND renames "#define ${table} PROTO_SUFFIX(${table}_, PROTO_FILE_ID)\n")
  endforeach()
  tensorcmp_add_unit(tensorcmp_messages messages ${message_sources})
  set_target_properties(tensorcmp_messages PROPERTIES UNITY_BUILD_UNIQUE_ID PROTO_FILE_ID
    UNITY_BUILD_CODE_BEFORE_INCLUDE
      "#define PROTO_JOIN(a, b) a##b\n#define PROTO_SUFFIX(a, b) PROTO_JOIN(a, b)\n${renames}")
endif()
add_dependencies(tensorcmp_messages tensorcmp_generated)
target_include_directories(tensorcmp_messages SYSTEM PUBLIC ${generated})
target_link_libraries(tensorcmp_messages PUBLIC protobuf::libprotobuf)

add_library(tensorcmp_stubs STATIC)
tensorcmp_add_unit(tensorcmp_stubs stubs ${stub_sources})
target_link_libraries(tensorcmp_stubs PUBLIC tensorcmp_messages gRPC::grpc++)

set_target_properties(tensorcmp_messages tensorcmp_stubs PROPERTIES COMPILE_WARNING_AS_ERROR OFF)
