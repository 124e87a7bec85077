# These test the package as users get it: from the wheel, beside frameworks that bring their own
# protobuf and abseil.
set(installed ${CMAKE_BINARY_DIR}/wheel)
add_test(NAME wheel COMMAND scripts/install-wheel ${CMAKE_BINARY_DIR}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(wheel PROPERTIES FIXTURES_SETUP wheel RESOURCE_LOCK build_folder
  ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${TENSORCMP_TOOLCHAIN}/env/bin)

set(python ${TENSORCMP_TOOLCHAIN}/frameworks/env/bin/python)
list(APPEND environment PYTHONPATH=${installed}/site TENSORCMP_WHEELS=${installed}
  TENSORCMP_TOOLCHAIN=${TENSORCMP_TOOLCHAIN})
tensorcmp_pytest(pytest package)
add_test(NAME package COMMAND ${python} ${pytest} ${CMAKE_CURRENT_SOURCE_DIR} -k "not cuda")
set_tests_properties(package PROPERTIES FIXTURES_REQUIRED wheel ENVIRONMENT "${environment}"
  RESOURCE_LOCK build_folder) # One of its tests has pip build the wheel.
add_test(NAME bench.peers COMMAND ${python} -B
  ${PROJECT_SOURCE_DIR}/bench/peers.py ${CMAKE_BINARY_DIR}/bin --shrink 12 --rounds 1)
add_test(NAME bench.gpu_peers COMMAND ${python} -B
  ${PROJECT_SOURCE_DIR}/bench/gpu_peers.py --device cpu --shrink 14)
set_tests_properties(bench.peers bench.gpu_peers PROPERTIES FIXTURES_REQUIRED wheel
  ENVIRONMENT PYTHONPATH=${installed}/site:${PROJECT_SOURCE_DIR}/examples)
if(TENSORCMP_CUDA)
  tensorcmp_pytest(pytest package.cuda)
  add_test(NAME package.cuda COMMAND ${python} ${pytest} ${CMAKE_CURRENT_SOURCE_DIR} -rs -k cuda)
  set_tests_properties(package.cuda PROPERTIES FIXTURES_REQUIRED wheel LABELS cuda
    ENVIRONMENT "${environment};CUDASIM_DEVICES=2" SKIP_REGULAR_EXPRESSION "CUDA test skipped")
endif()
