add_executable(library_example library.cc)
set_target_properties(library_example PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(library_example PRIVATE tensorcmp::client)
add_test(NAME library_example COMMAND library_example)
