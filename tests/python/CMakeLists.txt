# These test the package as users get it: from the wheel, beside frameworks that bring their own
# protobuf and abseil.
set(installed ${CMAKE_CURRENT_BINARY_DIR}/installed)
add_test(NAME wheel
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install-wheel ${CMAKE_BINARY_DIR} ${installed}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(wheel PROPERTIES FIXTURES_SETUP wheel RUN_SERIAL ON
  ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${TENSORCMP_TOOLCHAIN}/env/bin)

set(run ${TENSORCMP_TOOLCHAIN}/frameworks/env/bin/python ${pytest} ${CMAKE_CURRENT_SOURCE_DIR})
list(APPEND environment PYTHONPATH=${installed}/site TENSORCMP_WHEELS=${installed}
  TENSORCMP_TOOLCHAIN=${TENSORCMP_TOOLCHAIN})
add_test(NAME package COMMAND ${run} -k "not cuda")
set_tests_properties(package PROPERTIES FIXTURES_REQUIRED wheel ENVIRONMENT "${environment}")
add_test(NAME bench.peers COMMAND ${TENSORCMP_TOOLCHAIN}/frameworks/env/bin/python -B
  ${PROJECT_SOURCE_DIR}/bench/peers.py ${CMAKE_BINARY_DIR}/bin --shrink 12 --rounds 1)
set_tests_properties(bench.peers PROPERTIES FIXTURES_REQUIRED wheel
  ENVIRONMENT PYTHONPATH=${installed}/site:${PROJECT_SOURCE_DIR}/examples)
if(TENSORCMP_CUDA)
  add_test(NAME package.cuda COMMAND ${run} -rs -k cuda)
  set_tests_properties(package.cuda PROPERTIES FIXTURES_REQUIRED wheel LABELS cuda
    ENVIRONMENT "${environment};CUDASIM_DEVICES=2" SKIP_REGULAR_EXPRESSION "CUDA test skipped")
endif()
