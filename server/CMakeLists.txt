find_package(CLI11 CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)

add_library(tensorcmp_server STATIC access.cc info.cc server.cc service.cc stream_call.cc)
tensorcmp_export_headers(tensorcmp_server)
target_link_libraries(tensorcmp_server
  PUBLIC tensorcmp_core tensorcmp_stubs spdlog::spdlog
  PRIVATE gRPC::grpc++_reflection)

add_executable(tensorcmp-server main.cc)
target_link_libraries(tensorcmp-server PRIVATE tensorcmp_server CLI11::CLI11)
