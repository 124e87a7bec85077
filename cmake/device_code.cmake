# Libraries that hold only .cu files. The host sanitizers do not instrument those, so a sanitized
# build can link the very archives that another build has compiled.
include_guard(GLOBAL)

set(TENSORCMP_DEVICE_CODE_FROM "" CACHE PATH "Another build folder, which compiles the .cu files")

# Makes the static library `target` from a unit of small files, and from large ones that are
# compiled alone.
function(tensorcmp_add_device_library target)
  cmake_parse_arguments(arg "" "" "UNIT;ALONE" ${ARGN})
  if(NOT TENSORCMP_DEVICE_CODE_FROM)
    add_library(${target} STATIC ${arg_ALONE})
    tensorcmp_add_unit(${target} small ${arg_UNIT})
    cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
    target_include_directories(${target} PRIVATE
      ${CMAKE_BINARY_DIR}/include/base ${CMAKE_BINARY_DIR}/include/kernels
      ${CMAKE_BINARY_DIR}/include/${folder})
    target_link_libraries(${target} INTERFACE CUDA::cudart)
    return()
  endif()
  file(RELATIVE_PATH folder ${CMAKE_BINARY_DIR} ${CMAKE_CURRENT_BINARY_DIR})
  set(archive ${TENSORCMP_DEVICE_CODE_FROM}/${folder}/lib${target}.a)
  # It runs in every build, so that the archive is never stale, and never beside another of its kind.
  add_custom_target(${target}_update USES_TERMINAL BYPRODUCTS ${archive}
    COMMAND ${CMAKE_COMMAND} --build ${TENSORCMP_DEVICE_CODE_FROM} --target ${target})
  add_library(${target} STATIC IMPORTED GLOBAL)
  set_target_properties(${target} PROPERTIES
    IMPORTED_LOCATION ${archive} INTERFACE_LINK_LIBRARIES CUDA::cudart)
  add_dependencies(${target} ${target}_update)
endfunction()
