find_package(absl CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)

add_library(tensorcmp_server STATIC)
tensorcmp_add_unit(tensorcmp_server calls
  access.cc call.cc certificates.cc info.cc read_buffers.cc receive.cc server.cc server_stream.cc
  service.cc store.cc uploads.cc)
tensorcmp_add_unit(tensorcmp_server insight log.cc metrics.cc record.cc)
tensorcmp_export_headers(tensorcmp_server)
target_link_libraries(tensorcmp_server
  PUBLIC tensorcmp_net tensorcmp_stubs
  PRIVATE absl::log_initialize absl::log_sink_registry gRPC::grpc++_reflection
    nlohmann_json::nlohmann_json prometheus-cpp::pull spdlog::spdlog)

# The wheel links the same objects against the shared library.
add_library(tensorcmp_server_main OBJECT)
tensorcmp_add_unit(tensorcmp_server_main main flags.cc main.cc)
target_compile_options(tensorcmp_server_main PRIVATE ${TENSORCMP_LIGHT_OPTIMIZATION})
target_link_libraries(tensorcmp_server_main PRIVATE tensorcmp_server CLI11::CLI11)
add_executable(tensorcmp-server)
target_link_libraries(tensorcmp-server PRIVATE tensorcmp_server_main)
