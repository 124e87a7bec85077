# Most of a small file's compile time goes to the headers of protobuf, gRPC and GoogleTest, so
# related files are compiled together, as one unit. clang-tidy reads the same units.
include_guard(GLOBAL)

option(TENSORCMP_UNITY "Compile related files together, and with precompiled headers" ON)

# Adds the remaining arguments to `target` as the sources of one unit. They share their unnamed
# namespaces, so no two may define the same name there. An edit recompiles its whole unit: split
# one that takes more than half a minute.
function(tensorcmp_add_unit target unit)
  target_sources(${target} PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${unit})
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${TENSORCMP_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()
