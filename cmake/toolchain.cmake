# Uses the pinned toolchain if `./dev setup` has installed it, and otherwise whatever CMake finds.
cmake_path(SET pinned NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../.toolchain/env)
if(EXISTS ${pinned}/bin/x86_64-conda-linux-gnu-g++)
  set(CMAKE_CXX_COMPILER ${pinned}/bin/x86_64-conda-linux-gnu-g++)
  set(CMAKE_CUDA_COMPILER ${pinned}/bin/nvcc)
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
  set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TENSORCMP_SANITIZE)
  if(TENSORCMP_SANITIZE)
    set(CMAKE_CXX_COMPILER ${pinned}/bin/clang++-22)
    set(triple x86_64-conda-linux-gnu)
    # Later versions name some templates differently from the GCC that built the libraries.
    string(JOIN " " CMAKE_CXX_FLAGS_INIT --target=${triple} --gcc-toolchain=${pinned}
      --sysroot=${pinned}/${triple}/sysroot -fclang-abi-compat=17)
    set(CMAKE_EXE_LINKER_FLAGS_INIT "-fuse-ld=lld -L${pinned}/lib -Wl,-rpath,${pinned}/lib")
  endif()
  set(CMAKE_MAKE_PROGRAM ${pinned}/bin/ninja CACHE FILEPATH "")
  set(CUDAToolkit_ROOT ${pinned}/targets/x86_64-linux)
  set(Python3_EXECUTABLE ${pinned}/bin/python)
  list(APPEND CMAKE_PREFIX_PATH ${pinned})
  # The Python package is built only with the pinned toolchain.
  cmake_path(GET pinned PARENT_PATH TENSORCMP_TOOLCHAIN)
endif()
