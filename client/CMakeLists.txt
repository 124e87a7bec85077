find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(libdeflate CONFIG REQUIRED)
find_package(libzip CONFIG REQUIRED)
find_package(re2 CONFIG REQUIRED)

add_library(tensorcmp_client STATIC
  lib/adapters.cc lib/backlog.cc lib/client.cc lib/connection.cc lib/dispatch.cc
  lib/local_client.cc lib/names.cc lib/output_file.cc lib/pairing.cc lib/pipe.cc lib/probe.cc
  lib/rearrange.cc lib/remote_client.cc lib/remote_options.cc lib/shipment.cc lib/target.cc
  lib/tensor.cc lib/upload.cc
  formats/cells.cc formats/content.cc formats/folder.cc formats/name_map.cc formats/npy.cc
  formats/onnx.cc formats/pickle.cc formats/raw.cc formats/safetensors.cc formats/shards.cc
  formats/tensor_file.cc formats/text_table.cc formats/torch.cc formats/torch_tensor.cc
  formats/zip.cc
  report/csv.cc report/details.cc report/formats.cc report/json.cc report/junit.cc
  report/phrases.cc report/table.cc report/text_report.cc)
add_library(tensorcmp::client ALIAS tensorcmp_client)
tensorcmp_export_headers(tensorcmp_client)
target_link_libraries(tensorcmp_client
  PUBLIC tensorcmp_core
  PRIVATE tensorcmp_stubs libdeflate::libdeflate_shared libzip::zip nlohmann_json::nlohmann_json
    re2::re2)

# The client and the layers below it, for the Python package and for installing.
add_library(tensorcmp_shared SHARED EXCLUDE_FROM_ALL)
foreach(layer client core kernels messages stubs)
  target_sources(tensorcmp_shared PRIVATE $<TARGET_OBJECTS:tensorcmp_${layer}>)
endforeach()
set_target_properties(tensorcmp_shared PROPERTIES LINKER_LANGUAGE CXX OUTPUT_NAME tensorcmp)
target_link_libraries(tensorcmp_shared PUBLIC tensorcmp_client)

add_executable(tensorcmp
  cli/compare.cc cli/doctor.cc cli/flags.cc cli/inputs.cc cli/inspect.cc cli/main.cc
  cli/output.cc cli/progress.cc cli/scales.cc cli/server_flags.cc)
target_link_libraries(tensorcmp PRIVATE tensorcmp_client CLI11::CLI11 nlohmann_json::nlohmann_json)

if(TENSORCMP_TOOLCHAIN AND NOT TENSORCMP_SANITIZE)
  add_subdirectory(python)
endif()
