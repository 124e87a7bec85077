# Compiler settings for every target.
include_guard(GLOBAL)

option(TENSORCMP_CUDA "Build the CUDA backend" ON)
option(TENSORCMP_WERROR "Treat compiler warnings as errors" OFF)
set(TENSORCMP_SANITIZE "" CACHE STRING "address (with UBSan and libFuzzer) or thread; needs Clang")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${TENSORCMP_WERROR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
# Otherwise CMake pads the RPATH with an empty entry, which loads libraries from the working folder.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib/tensorcmp")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# Otherwise the flag would come only with the second configuration, and everything would recompile.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

add_compile_definitions(NDEBUG TENSORCMP_VERSION="${tensorcmp_VERSION}")
# The backends agree to the bit only if neither compiler fuses a multiply and an add by itself.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>"
  "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-fno-math-errno>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--expt-relaxed-constexpr>")
# Programs would get -fPIE, and could then not use the libraries' precompiled headers.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fPIC>)
add_link_options(LINKER:--as-needed)

# For the programs' own files, which mostly parse flags and have all their loops in the libraries.
set(TENSORCMP_LIGHT_OPTIMIZATION $<IF:$<BOOL:${TENSORCMP_SANITIZE}>,-O0,-O1>)

if(TENSORCMP_SANITIZE)
  if(TENSORCMP_SANITIZE STREQUAL address)
    set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  else()
    set(sanitizers -fsanitize=thread)
    add_compile_options(--include=${CMAKE_CURRENT_LIST_DIR}/packaged_layout.h)
  endif()
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitizers};-O1;-gline-tables-only>")
  add_link_options(${sanitizers})
  # Without the second, abseil's tables would have another layout than in the packaged libraries.
  add_compile_definitions(TENSORCMP_SANITIZED NDEBUG_SANITIZER)
endif()

if(TENSORCMP_CUDA)
  # This gives machine code for Hopper and for this machine's cards, and PTX that the driver compiles
  # for any other from Turing on.
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE cards ERROR_QUIET)
  string(REGEX MATCHALL "(7\\.5|([89]|1[02])\\.[0-9])\n" cards "${cards}")
  list(TRANSFORM cards REPLACE "\\.(.)\n" "\\1-real")
  list(REMOVE_ITEM cards 90-real)
  list(REMOVE_DUPLICATES cards)
  list(PREPEND cards 75-virtual 90)
  set(CMAKE_CUDA_ARCHITECTURES "${cards}" CACHE STRING "GPU generations to compile for")
  set(TENSORCMP_CUDA_VERSION 13 CACHE STRING "13, or 12 for the drivers before 580")
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
  enable_language(CUDA)
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_EXTENSIONS OFF)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)  # Debian 12's CMake does not know this flag.
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  endif()
  find_package(CUDAToolkit ${TENSORCMP_CUDA_VERSION} REQUIRED)
  list(APPEND CMAKE_INSTALL_RPATH ${CUDAToolkit_LIBRARY_DIR})
endif()
