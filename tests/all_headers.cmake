# Compiles all of the product's headers together, which fails if two of them define the same name.
# Otherwise the linker would silently merge the two definitions.
file(GLOB_RECURSE headers RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/base/*.h ${PROJECT_SOURCE_DIR}/net/*.h
  ${PROJECT_SOURCE_DIR}/client/*.h ${PROJECT_SOURCE_DIR}/core/*.h
  ${PROJECT_SOURCE_DIR}/kernels/*.h ${PROJECT_SOURCE_DIR}/server/*.h)
# These have namespaces of their own, and need Python's, Highway's or CUDA's headers.
list(FILTER headers EXCLUDE REGEX "^(client/python|kernels/cpu|kernels/cuda)/")
list(TRANSFORM headers REPLACE ".+" "#include \"\\0\"\n")
string(JOIN "" text ${headers})
file(CONFIGURE OUTPUT all_headers.cc CONTENT "${text}")
add_library(all_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/all_headers.cc)
target_link_libraries(all_headers PRIVATE tensorcmp_client tensorcmp_server GTest::gmock)
target_compile_options(all_headers PRIVATE -O0)
