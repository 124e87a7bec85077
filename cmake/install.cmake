# Installs programs that run anywhere: bin/, with every library but glibc in lib/tensorcmp/.
#   cmake --install build --prefix DIR                       the server and the CLI
#   cmake --install build --prefix DIR --component library   adds what find_package finds

install(TARGETS tensorcmp tensorcmp-server RUNTIME_DEPENDENCY_SET programs
  RUNTIME DESTINATION bin COMPONENT programs)
install(RUNTIME_DEPENDENCY_SET programs
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv)\\.so"
  LIBRARY DESTINATION lib/tensorcmp COMPONENT programs)
# The RPATH still names the toolchain's folders, which would hide a missing library.
install(CODE "
  set(root \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\")
  file(GLOB files \"\${root}/lib/tensorcmp/*.so*\")
  foreach(program tensorcmp tensorcmp-server)
    list(APPEND files \"\${root}/bin/\${program}\")
    file(RPATH_SET FILE \"\${root}/bin/\${program}\" NEW_RPATH \"$ORIGIN/../lib/tensorcmp\")
  endforeach()
  execute_process(COMMAND \"${CMAKE_STRIP}\" --strip-unneeded \${files} COMMAND_ERROR_IS_FATAL ANY)"
  COMPONENT programs)
install(FILES LICENSE DESTINATION share/tensorcmp COMPONENT programs)

# The library uses the programs' copies of the other libraries.
set(in_library COMPONENT library EXCLUDE_FROM_ALL)
install(FILES $<TARGET_FILE:tensorcmp_shared> DESTINATION lib ${in_library})
install(CODE "
  set(file \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib/libtensorcmp.so\")
  file(RPATH_SET FILE \"\${file}\" NEW_RPATH \"$ORIGIN/tensorcmp\")
  execute_process(COMMAND \"${CMAKE_STRIP}\" --strip-unneeded \"\${file}\"
    COMMAND_ERROR_IS_FATAL ANY)"
  ${in_library})
find_path(TENSORCMP_ABSL_INCLUDE absl/status/status.h REQUIRED)
find_path(TENSORCMP_PROTOBUF_INCLUDE google/protobuf/message.h REQUIRED)
# Of our own headers, it gets those that the manual names and whatever they include.
set(pending
  client/formats/mask_file.h client/formats/policy_file.h client/formats/tensor_file.h
  client/gtest/matchers.h client/lib/client.h client/lib/generate.h client/lib/masks.h
  client/lib/pairing.h client/lib/policy.h client/lib/rearrange.h client/lib/tensor.h
  client/report/report.h kernels/backend.h)
set(installed "")
while(pending)
  list(POP_FRONT pending header)
  if(header IN_LIST installed OR NOT EXISTS ${PROJECT_SOURCE_DIR}/${header})
    continue()
  endif()
  list(APPEND installed ${header})
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION include/tensorcmp/${folder} ${in_library})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(STRINGS ${header} includes REGEX "^#include \"")
  list(TRANSFORM includes REPLACE "^#include \"(.*)\".*" "\\1")
  list(APPEND pending ${includes})
endwhile()
install(DIRECTORY ${PROJECT_BINARY_DIR}/proto/generated/tensorcmp
    ${TENSORCMP_ABSL_INCLUDE}/absl ${TENSORCMP_PROTOBUF_INCLUDE}/google
  DESTINATION include/tensorcmp ${in_library}
  FILES_MATCHING PATTERN *.h PATTERN *.inc REGEX "/compiler$|grpc\\.pb\\.h$" EXCLUDE)
install(FILES ${TENSORCMP_PROTOBUF_INCLUDE}/utf8_range.h
  ${TENSORCMP_PROTOBUF_INCLUDE}/utf8_validity.h DESTINATION include/tensorcmp ${in_library})
install(DIRECTORY proto/tensorcmp DESTINATION share/tensorcmp/proto ${in_library})
include(CMakePackageConfigHelpers)
write_basic_package_version_file(tensorcmp-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/tensorcmp-config.cmake ${PROJECT_BINARY_DIR}/tensorcmp-config-version.cmake
  DESTINATION lib/cmake/tensorcmp ${in_library})
