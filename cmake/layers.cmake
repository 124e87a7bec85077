# Keeps each top-level folder to the ones that it may use.
include_guard(GLOBAL)

# Lets `target`, and whatever links it, include the current folder's headers as "folder/name.h".
# The repository's root is on no include path, so an unlinked folder's headers are not found.
function(tensorcmp_export_headers target)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(root ${CMAKE_BINARY_DIR}/include/${folder})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${root})
endfunction()

# Stops the configuration if `target` links, at any depth, a library that matches NEVER.
function(tensorcmp_check_layer target)
  cmake_parse_arguments(arg "" NEVER "" ${ARGN})
  set(pending ${target})
  while(pending)
    list(POP_FRONT pending user)
    get_target_property(libraries ${user} LINK_LIBRARIES)
    foreach(library IN LISTS libraries)
      if(library MATCHES "${arg_NEVER}")
        message(FATAL_ERROR "${target} may not use ${library}, which ${user} links")
      elseif(library MATCHES "^tensorcmp_")
        list(APPEND pending ${library})
      endif()
    endforeach()
  endwhile()
endfunction()
