find_package(CLI11 CONFIG REQUIRED)
find_package(hdf5 CONFIG REQUIRED COMPONENTS C shared)
# Its macros change nothing on a 64-bit system, but would rule out the precompiled headers.
set_property(TARGET hdf5-shared PROPERTY INTERFACE_COMPILE_DEFINITIONS "")
find_package(nlohmann_json CONFIG REQUIRED)
find_package(libzip CONFIG REQUIRED)
find_package(re2 CONFIG REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)

foreach(part html css js diff.html)
  file(READ report/page/page.${part} page_${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page/page.${part})
endforeach()
configure_file(report/page/page_parts.h.in page/page_parts.h @ONLY)

# The readers are part of the client. They are a target so that they can be optimized on their own.
add_library(tensorcmp_formats OBJECT)
tensorcmp_add_unit(tensorcmp_formats binary_formats
  formats/companions.cc formats/content.cc formats/npy.cc formats/onnx.cc formats/raw.cc
  formats/tensor_file.cc formats/writers.cc formats/zip.cc formats/zip_extent.cc)
tensorcmp_add_unit(tensorcmp_formats pickles
  formats/pickle.cc formats/pickle_numbers.cc formats/torch.cc formats/torch_script.cc
  formats/torch_checkpoint.cc formats/torch_tensor.cc formats/torch_walker.cc)
tensorcmp_add_unit(tensorcmp_formats models
  formats/ggml_blocks.cc formats/gguf.cc formats/gguf_names.cc formats/onnx_model.cc
  formats/hdf5.cc formats/hdf5_chunks.cc)
tensorcmp_add_unit(tensorcmp_formats text_formats
  formats/cells.cc formats/empty_cells.cc formats/folder.cc formats/mask_file.cc
  formats/name_map.cc formats/policy_file.cc formats/toml_text.cc
  formats/polygraphy.cc formats/safetensors.cc formats/shards.cc
  formats/text_table.cc)
tensorcmp_add_unit(tensorcmp_formats references
  formats/manifest.cc formats/reference_update.cc formats/tosa_test.cc)
tensorcmp_export_headers(tensorcmp_formats)
target_link_libraries(tensorcmp_formats PRIVATE tensorcmp_net absl::hash
  hdf5-shared libzip::zip nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)

add_library(tensorcmp_client STATIC)
tensorcmp_add_unit(tensorcmp_client library
  lib/adapters.cc lib/client.cc lib/contents.cc lib/extras.cc lib/generate.cc lib/job.cc
  lib/local_client.cc lib/masks.cc lib/names.cc lib/pairing.cc lib/pattern_index.cc lib/policy.cc
  lib/rearrange.cc lib/recorded_run.cc lib/remote_options.cc lib/results.cc lib/shard.cc lib/tensor.cc)
tensorcmp_add_unit(tensorcmp_client pieces
  lib/aliases.cc lib/assembly.cc lib/holders.cc lib/pieces.cc)
tensorcmp_add_unit(tensorcmp_client report
  report/auto_phrases.cc report/csv.cc report/details.cc report/formats.cc report/html.cc report/json.cc
  report/json_reader.cc report/junit.cc report/phrases.cc report/table.cc report/text_report.cc)
tensorcmp_add_unit(tensorcmp_client many_reports
  report/diff.cc report/diff_formats.cc report/limits.cc report/merge.cc report/selection.cc)
add_library(tensorcmp::client ALIAS tensorcmp_client)
tensorcmp_export_headers(tensorcmp_client)
target_include_directories(tensorcmp_client PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page)
target_link_libraries(tensorcmp_client
  PUBLIC tensorcmp_net
  PRIVATE tensorcmp_formats absl::flat_hash_map absl::time nlohmann_json::nlohmann_json re2::re2)
# ThreadSanitizer cannot follow the packaged gRPC, so its tests never reach a server.
if(NOT TENSORCMP_SANITIZE STREQUAL thread)
  tensorcmp_add_unit(tensorcmp_client remote
    remote/client_stream.cc remote/connection.cc remote/dispatcher.cc remote/pair_queue.cc
    remote/probe.cc remote/remote_client.cc remote/routed_pair.cc remote/routes.cc remote/split_pair.cc
    remote/stream_call.cc remote/target.cc)
  target_link_libraries(tensorcmp_client PRIVATE tensorcmp_stubs)
endif()

# The client and the layers below it, for the Python package and for installing.
add_library(tensorcmp_shared SHARED EXCLUDE_FROM_ALL)
foreach(layer client formats net core kernels messages stubs base)
  target_sources(tensorcmp_shared PRIVATE $<TARGET_OBJECTS:tensorcmp_${layer}>)
endforeach()
set_target_properties(tensorcmp_shared PROPERTIES LINKER_LANGUAGE CXX OUTPUT_NAME tensorcmp)
target_link_libraries(tensorcmp_shared PUBLIC tensorcmp_client)

# The wheel links the same objects against the shared library.
add_library(tensorcmp_cli OBJECT)
tensorcmp_add_unit(tensorcmp_cli flags cli/flags.cc cli/main.cc cli/server_flags.cc)
tensorcmp_add_unit(tensorcmp_cli commands
  cli/approve.cc cli/child.cc cli/compare.cc cli/doctor.cc cli/fuzz.cc cli/generate.cc cli/inputs.cc
  cli/inspect.cc cli/make_manifest.cc cli/output.cc cli/progress.cc cli/report_files.cc
  cli/saved_reports.cc cli/scales.cc cli/tosa_verify.cc cli/words.cc)
target_compile_options(tensorcmp_cli PRIVATE ${TENSORCMP_LIGHT_OPTIMIZATION})
target_link_libraries(tensorcmp_cli PRIVATE tensorcmp_client CLI11::CLI11 nlohmann_json::nlohmann_json)
add_executable(tensorcmp)
target_link_libraries(tensorcmp PRIVATE tensorcmp_cli)

if(TENSORCMP_TOOLCHAIN AND NOT TENSORCMP_SANITIZE)
  add_subdirectory(python)
endif()
