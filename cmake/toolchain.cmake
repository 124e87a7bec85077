# Uses the pinned toolchain if `./dev setup` has installed it, and otherwise whatever CMake finds.
cmake_path(SET pinned NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../.toolchain/env)
if(EXISTS ${pinned}/bin/x86_64-conda-linux-gnu-g++)
  set(CMAKE_CXX_COMPILER ${pinned}/bin/x86_64-conda-linux-gnu-g++)
  set(CMAKE_CUDA_COMPILER ${pinned}/bin/nvcc)
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
  set(CMAKE_MAKE_PROGRAM ${pinned}/bin/ninja CACHE FILEPATH "")
  set(CUDAToolkit_ROOT ${pinned}/targets/x86_64-linux)
  set(Python3_EXECUTABLE ${pinned}/bin/python)
  list(APPEND CMAKE_PREFIX_PATH ${pinned})
  # The Python package is built only with the pinned toolchain.
  cmake_path(GET pinned PARENT_PATH TENSORCMP_TOOLCHAIN)
endif()
