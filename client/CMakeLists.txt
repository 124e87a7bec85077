find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

add_library(tensorcmp_client STATIC
  lib/client.cc lib/connection.cc lib/local_client.cc lib/pairing.cc lib/probe.cc
  lib/remote_client.cc lib/shipment.cc lib/tensor.cc lib/upload.cc
  formats/byte_order.cc formats/npy.cc formats/raw.cc formats/safetensors.cc
  formats/tensor_file.cc
  report/details.cc report/json.cc report/phrases.cc report/table.cc report/text_report.cc)
add_library(tensorcmp::client ALIAS tensorcmp_client)
tensorcmp_export_headers(tensorcmp_client)
target_link_libraries(tensorcmp_client
  PUBLIC tensorcmp_core
  PRIVATE tensorcmp_stubs nlohmann_json::nlohmann_json)

add_executable(tensorcmp cli/compare.cc cli/doctor.cc cli/flags.cc cli/main.cc cli/progress.cc)
target_link_libraries(tensorcmp PRIVATE tensorcmp_client CLI11::CLI11)

if(TENSORCMP_TOOLCHAIN)
  add_subdirectory(python)
endif()
