find_package(absl CONFIG REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(utf8_range CONFIG REQUIRED)

add_library(tensorcmp_base STATIC)
tensorcmp_add_unit(tensorcmp_base base
  duration.cc file.cc flag.cc output_file.cc process.cc sha256.cc spool.cc text.cc)
tensorcmp_export_headers(tensorcmp_base)
target_compile_features(tensorcmp_base INTERFACE cxx_std_20)
# Code that includes abseil's headers links only if it agrees with the packaged build on NDEBUG.
target_compile_definitions(tensorcmp_base INTERFACE NDEBUG)
target_link_libraries(tensorcmp_base
  PUBLIC absl::status absl::statusor absl::strings
  PRIVATE absl::str_format absl::time OpenSSL::Crypto utf8_range::utf8_validity)
