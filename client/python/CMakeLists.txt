# The native part of the Python package. scripts/package builds it and makes the wheels.
#
# A thin module for each of Python's ABIs links the shared client, since nanobind can use the stable
# one only from 3.12 on.
set(site ${TENSORCMP_TOOLCHAIN}/env/lib/python3.12/site-packages)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
list(PREPEND CMAKE_INSTALL_RPATH $ORIGIN/..)

add_custom_target(tensorcmp_python)

function(tensorcmp_python_module abi headers)
  set(module tensorcmp_python_${abi})
  add_library(${module} MODULE EXCLUDE_FROM_ALL ${site}/nanobind/src/nb_combined.cpp)
  tensorcmp_add_unit(${module} native native/clients.cc native/errors.cc native/many_reports.cc
    native/module.cc native/named.cc native/options.cc native/pieces.cc native/plain.cc
    native/reports.cc native/tensors.cc native/without_gil.cc)
  set_target_properties(${module} PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .${abi}.so
    CXX_VISIBILITY_PRESET hidden)
  target_include_directories(${module} SYSTEM PRIVATE
    ${headers} ${site}/nanobind/include ${site}/nanobind/ext/robin_map/include)
  # The domain keeps our types apart from those of other nanobind modules, such as JAX's.
  target_compile_definitions(${module} PRIVATE NB_DOMAIN=tensorcmp NB_COMPACT_ASSERTIONS ${ARGN})
  target_compile_options(${module} PRIVATE -Os -fno-strict-aliasing)
  target_link_libraries(${module} PRIVATE tensorcmp_shared)
  add_dependencies(tensorcmp_python ${module})
endfunction()
set_source_files_properties(${site}/nanobind/src/nb_combined.cpp PROPERTIES COMPILE_OPTIONS -w)

tensorcmp_python_module(abi3 ${TENSORCMP_TOOLCHAIN}/env/include/python3.12
  Py_LIMITED_API=0x030C0000)
foreach(minor 10 11)
  set(abi cpython-3${minor}-x86_64-linux-gnu)
  tensorcmp_python_module(${abi}
    ${TENSORCMP_TOOLCHAIN}/python-3.${minor}/env/include/python3.${minor})
endforeach()

# With the shared library first on their link lines, the programs take no second copy of its code.
function(tensorcmp_wheel_program name objects)
  add_executable(${objects}_wheel EXCLUDE_FROM_ALL)
  # Without the suffix, Ninja would take the target NAME to mean this program.
  set_target_properties(${objects}_wheel PROPERTIES OUTPUT_NAME ${name} SUFFIX .bin
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${objects}_wheel PRIVATE tensorcmp_shared ${objects})
  add_dependencies(tensorcmp_python ${objects}_wheel)
endfunction()
tensorcmp_wheel_program(tensorcmp tensorcmp_cli)
tensorcmp_wheel_program(tensorcmp-server tensorcmp_server_main)
