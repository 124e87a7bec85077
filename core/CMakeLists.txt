find_package(FastFloat CONFIG REQUIRED)
find_package(libdeflate CONFIG REQUIRED)
find_package(ZLIB REQUIRED)

add_library(tensorcmp_core STATIC)
tensorcmp_add_unit(tensorcmp_core options
  options/option_table.cc options/options.cc options/precision.cc options/rules.cc
  options/tosa.cc options/vacuous.cc tensor/blocks.cc tensor/roles.cc tensor/types.cc wire/known_fields.cc
  wire/partial.cc)
tensorcmp_add_unit(tensorcmp_core comparison
  pass/comparison.cc pass/fills.cc pass/open_pair.cc pass/pair_run.cc pass/passes.cc
  pass/span_reader.cc pass/unary.cc pass/verdict.cc
  summary/auto.cc summary/baseline.cc summary/elements.cc summary/figures.cc
  summary/first_bad_layer.cc summary/metrics.cc summary/report_builder.cc summary/summary.cc
  summary/totals.cc)
tensorcmp_add_unit(tensorcmp_core explain
  explain/area.cc explain/box.cc explain/causes.cc explain/confinement.cc explain/explain.cc
  explain/fit.cc explain/formulas.cc explain/marks.cc explain/movement.cc explain/narrowing.cc
  explain/noise.cc explain/non_finite.cc explain/passes_auto.cc explain/rank.cc explain/reader.cc
  explain/shuffle.cc explain/sums.cc)
tensorcmp_add_unit(tensorcmp_core sources
  sources/allowed_folders.cc sources/checked.cc sources/device_handles.cc sources/file.cc
  sources/literal.cc sources/mask.cc sources/operand.cc sources/retiler.cc sources/scales.cc
  sources/spread.cc sources/strided.cc sources/unpacked.cc)
tensorcmp_export_headers(tensorcmp_core)
target_link_libraries(tensorcmp_core
  PUBLIC tensorcmp_kernels tensorcmp_messages
  PRIVATE FastFloat::fast_float libdeflate::libdeflate_shared ZLIB::ZLIB)
