# find_package(tensorcmp) provides tensorcmp::client. The API's messages and statuses are protobuf's
# and abseil's, whose ABIs change with every version, so the target brings its own.
if(TARGET tensorcmp::client)
  return()
endif()
get_filename_component(_tensorcmp "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
file(GLOB _tensorcmp_libraries
  "${_tensorcmp}/lib/tensorcmp/libabsl_*.so*" "${_tensorcmp}/lib/tensorcmp/libprotobuf.so*"
  "${_tensorcmp}/lib/tensorcmp/libstdc++.so*")

add_library(tensorcmp::client SHARED IMPORTED)
set_target_properties(tensorcmp::client PROPERTIES
  IMPORTED_LOCATION "${_tensorcmp}/lib/libtensorcmp.so"
  INTERFACE_INCLUDE_DIRECTORIES "${_tensorcmp}/include/tensorcmp"
  INTERFACE_COMPILE_FEATURES cxx_std_20
  INTERFACE_COMPILE_DEFINITIONS NDEBUG
  INTERFACE_LINK_LIBRARIES "${_tensorcmp_libraries}")
unset(_tensorcmp)
unset(_tensorcmp_libraries)
