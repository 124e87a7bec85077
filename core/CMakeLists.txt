find_package(absl CONFIG REQUIRED)
find_package(FastFloat CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)

add_library(tensorcmp_core STATIC
  address.cc blocks.cc comparison.cc duration.cc elements.cc figures.cc first_bad_layer.cc
  metrics.cc open_pair.cc options.cc pair_run.cc placement.cc process.cc report_builder.cc
  rms_pass.cc routes.cc rules.cc scales.cc secrets.cc summary.cc text.cc totals.cc types.cc
  unary.cc wire_check.cc wire_size.cc
  explain/area.cc explain/box.cc explain/causes.cc explain/confinement.cc explain/explain.cc
  explain/fit.cc explain/formulas.cc explain/marks.cc explain/movement.cc explain/narrowing.cc
  explain/noise.cc explain/non_finite.cc explain/reader.cc explain/shuffle.cc
  sources/allowed_folders.cc sources/device_handles.cc sources/file.cc sources/literal.cc
  sources/mask.cc sources/operand.cc sources/retiler.cc sources/spread.cc sources/strided.cc
  sources/unpacked.cc)
tensorcmp_export_headers(tensorcmp_core)
target_link_libraries(tensorcmp_core
  PUBLIC tensorcmp_kernels tensorcmp_messages
  PRIVATE absl::time FastFloat::fast_float OpenSSL::Crypto)
