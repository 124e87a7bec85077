find_package(absl CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)

add_library(tensorcmp_server STATIC
  access.cc call.cc info.cc link.cc listeners.cc log.cc metrics.cc record.cc server.cc service.cc)
tensorcmp_export_headers(tensorcmp_server)
target_link_libraries(tensorcmp_server
  PUBLIC tensorcmp_core tensorcmp_stubs
  PRIVATE absl::log_initialize absl::log_sink_registry gRPC::grpc++_reflection
    nlohmann_json::nlohmann_json prometheus-cpp::pull spdlog::spdlog)

add_executable(tensorcmp-server flags.cc main.cc)
target_link_libraries(tensorcmp-server PRIVATE tensorcmp_server CLI11::CLI11)
