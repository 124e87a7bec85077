find_package(absl CONFIG REQUIRED)
find_package(FastFloat CONFIG REQUIRED)
find_package(libdeflate CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)

add_library(tensorcmp_core STATIC)
tensorcmp_add_unit(tensorcmp_core options
  address.cc blocks.cc duration.cc figures.cc metrics.cc options.cc placement.cc process.cc
  rules.cc secrets.cc text.cc types.cc wire_check.cc wire_size.cc)
tensorcmp_add_unit(tensorcmp_core comparison
  baseline.cc comparison.cc elements.cc fills.cc first_bad_layer.cc open_pair.cc pair_run.cc
  report_builder.cc rms_pass.cc routes.cc scales.cc summary.cc totals.cc unary.cc vacuous.cc)
tensorcmp_add_unit(tensorcmp_core explain
  explain/area.cc explain/box.cc explain/causes.cc explain/confinement.cc explain/explain.cc
  explain/fit.cc explain/formulas.cc explain/marks.cc explain/movement.cc explain/narrowing.cc
  explain/noise.cc explain/non_finite.cc explain/reader.cc explain/shuffle.cc)
tensorcmp_add_unit(tensorcmp_core sources
  sources/allowed_folders.cc sources/checked.cc sources/device_handles.cc sources/file.cc
  sources/literal.cc sources/mask.cc sources/operand.cc sources/retiler.cc sources/spread.cc
  sources/strided.cc sources/unpacked.cc)
tensorcmp_export_headers(tensorcmp_core)
target_link_libraries(tensorcmp_core
  PUBLIC tensorcmp_kernels tensorcmp_messages
  PRIVATE absl::time FastFloat::fast_float libdeflate::libdeflate_shared OpenSSL::Crypto
    ZLIB::ZLIB)
