# Installs programs that run anywhere: bin/, with every library but glibc in lib/tensorcmp/.
#   cmake --install build --prefix DIR                       the server and the CLI
#   cmake --install build --prefix DIR --component checks    adds what gpu-check runs

function(tensorcmp_install component destination)
  cmake_parse_arguments(arg "" "" "TARGETS;OPTIONS" ${ARGN})
  set(common COMPONENT ${component} ${arg_OPTIONS})
  install(TARGETS ${arg_TARGETS} RUNTIME_DEPENDENCY_SET ${component}
    RUNTIME DESTINATION ${destination} ${common})
  install(RUNTIME_DEPENDENCY_SET ${component}
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv)\\.so"
    LIBRARY DESTINATION lib/tensorcmp ${common})
  # The RPATH still names the toolchain's folders, which would hide a missing library.
  install(CODE "
    set(root \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\")
    file(GLOB files \"\${root}/lib/tensorcmp/*.so*\")
    foreach(program ${arg_TARGETS})
      list(APPEND files \"\${root}/${destination}/\${program}\")
      file(RPATH_SET FILE \"\${root}/${destination}/\${program}\"
        NEW_RPATH \"$ORIGIN/../lib/tensorcmp\")
    endforeach()
    execute_process(COMMAND \"${CMAKE_STRIP}\" --strip-unneeded \${files}
      COMMAND_ERROR_IS_FATAL ANY)"
    ${common})
endfunction()

tensorcmp_install(programs bin TARGETS tensorcmp tensorcmp-server)
install(FILES LICENSE DESTINATION share/tensorcmp COMPONENT programs)

if(TENSORCMP_TESTS AND TENSORCMP_CUDA)
  tensorcmp_install(checks checks
    TARGETS kernels_test core_test server_test e2e_test stalled_client bench
    OPTIONS EXCLUDE_FROM_ALL)
  install(PROGRAMS ${GRPCURL} DESTINATION checks COMPONENT checks EXCLUDE_FROM_ALL)
  install(FILES scripts/gpu_frameworks.py DESTINATION checks COMPONENT checks EXCLUDE_FROM_ALL)
  install(PROGRAMS scripts/gpu-check DESTINATION . COMPONENT checks EXCLUDE_FROM_ALL)
endif()
