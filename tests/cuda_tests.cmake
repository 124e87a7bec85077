# The tests that only a build with CUDA can compile.
tensorcmp_add_unit(kernels_test kernels kernels/cuda_test.cc)
target_link_libraries(kernels_test PRIVATE CUDA::cudart)
target_link_options(kernels_test PRIVATE
  LINKER:--wrap=cudaMalloc,--wrap=cudaMallocHost,--wrap=cudaGetDriverEntryPointByVersion)

tensorcmp_add_unit(client_test client bench/gpu_preparer_test.cc)

tensorcmp_add_unit(e2e_test e2e e2e/handle_test.cc e2e/raw_handle_test.cc support/gpu_fixture.cc)
target_link_libraries(e2e_test PRIVATE CUDA::cudart tensorcmp_stubs)
add_executable(stalled_client e2e/stalled_client.cc)
set_target_properties(stalled_client PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
target_link_libraries(stalled_client PRIVATE tensorcmp_client)
add_dependencies(e2e_test stalled_client)

add_library(nvtx_spy MODULE farm/nvtx_spy.cc)
target_link_libraries(nvtx_spy PRIVATE CUDA::toolkit)
set_target_properties(nvtx_spy PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
add_dependencies(farm_test nvtx_spy)

add_test(NAME bench.cuda COMMAND bench --shrink 12 --rounds 1 --benchmark_filter=-^cpu/)
set_tests_properties(bench.cuda PROPERTIES LABELS cuda SKIP_REGULAR_EXPRESSION "no usable GPU")

if(TENSORCMP_SANITIZE)
  return() # A sanitizer changes no kernel's counts, and e2e.cuda already takes both routes.
endif()

find_program(CUOBJDUMP cuobjdump HINTS ${CUDAToolkit_BIN_DIR} REQUIRED)
tensorcmp_add_test(budget CPU CUDA
  SOURCES bench/counted_test.cc bench/fixed_costs_test.cc bench/resources_test.cc
  LIBRARIES tensorcmp_test_support tensorcmp_bench_data nlohmann_json::nlohmann_json)
add_dependencies(budget_test tensorcmp-server nvtx_spy)
target_link_options(budget_test PRIVATE
  LINKER:--wrap=cudaMalloc,--wrap=cudaMemcpyAsync,--wrap=cudaStreamSynchronize)
add_test(NAME budget.instructions COMMAND Python3::Interpreter
  ${PROJECT_SOURCE_DIR}/scripts/count_instructions.py $<TARGET_FILE:tensorcmp_device>)
set_property(TEST budget budget.instructions APPEND PROPERTY ENVIRONMENT CUOBJDUMP=${CUOBJDUMP})
set_property(TEST budget.cuda APPEND PROPERTY
  ENVIRONMENT CUDASIM_STATS=${CMAKE_CURRENT_BINARY_DIR}/launches.jsonl)

tensorcmp_add_test(layers CUDA
  SOURCES models/layers_test.cc
  LIBRARIES tensorcmp_test_support tensorcmp_bench_data)
add_dependencies(layers_test tensorcmp-server)

# Recording downloads a model, so it happens only where the tests that need it can run.
set(layers ${CMAKE_BINARY_DIR}/layers)
add_test(NAME record_layers
  COMMAND sh -c "scripts/has-gpu-driver || exit 77; exec scripts/record-layers \"$0\"" ${layers}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(record_layers PROPERTIES FIXTURES_SETUP layers SKIP_RETURN_CODE 77)
set_tests_properties(budget.cuda layers.cuda PROPERTIES FIXTURES_REQUIRED layers)
set_property(TEST budget.cuda layers.cuda APPEND PROPERTY ENVIRONMENT TENSORCMP_LAYERS=${layers})
