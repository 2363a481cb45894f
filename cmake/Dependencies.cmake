# Finds all that the chosen parts of the build need. One error then names whatever is missing, with
# the commands that install it.

set(missing)
set(apt_packages)
set(conda_packages)

# Unless the condition IF holds, notes that `what` is missing, and the packages that have it.
function(ridgeline_need what)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "IF;APT;CONDA")
  if(NOT (${arg_IF}))
    set(missing ${missing} ${what} PARENT_SCOPE)
    set(apt_packages ${apt_packages} ${arg_APT} PARENT_SCOPE)
    set(conda_packages ${conda_packages} ${arg_CONDA} PARENT_SCOPE)
  endif()
endfunction()

ridgeline_need("GCC 12 or later, or Clang (name it in CXX)" APT g++-12 CONDA gxx binutils
  IF NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU OR CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12)

# conda's compilers have their own C library, so they need their environment's packages, and not
# those that the system may have too.
cmake_path(SET compiler_prefix NORMALIZE ${CMAKE_CXX_COMPILER}/../..)
if(IS_DIRECTORY ${compiler_prefix}/conda-meta)
  list(APPEND CMAKE_PREFIX_PATH ${compiler_prefix})
endif()

if(NOT RIDGELINE_PREBUILT)
  find_package(Threads REQUIRED)
  find_package(fmt 9 CONFIG QUIET)
  ridgeline_need("fmt 9 or later" IF fmt_FOUND APT libfmt-dev CONDA fmt)
  find_package(Boost 1.74 CONFIG QUIET)
  ridgeline_need("Boost 1.74 or later" IF Boost_FOUND APT libboost-dev CONDA libboost-devel)
  find_package(CLI11 CONFIG QUIET)
  ridgeline_need(CLI11 IF CLI11_FOUND APT libcli11-dev CONDA cli11)
  find_package(hwy CONFIG QUIET)
  ridgeline_need(Highway IF hwy_FOUND APT libhwy-dev CONDA libhwy)
  find_package(nlohmann_json CONFIG QUIET)
  ridgeline_need(nlohmann_json IF nlohmann_json_FOUND APT nlohmann-json3-dev CONDA nlohmann_json)
endif()

if(RIDGELINE_ENGINE AND NOT RIDGELINE_PREBUILT)
  # Debian and Ubuntu install versions side by side. The wheel and our figures are from the first.
  set(llvm_versions 19 20 21 22 18)
  list(TRANSFORM llvm_versions PREPEND /usr/lib/llvm- OUTPUT_VARIABLE llvm_prefixes)
  find_package(LLVM CONFIG QUIET HINTS ${llvm_prefixes})
  if(NOT LLVM_VERSION_MAJOR IN_LIST llvm_versions)
    set(LLVM_FOUND FALSE)
    unset(LLVM_DIR CACHE)  # The next run must search again.
  endif()
  ridgeline_need("LLVM 18 to 22, with its static libraries (or name its prefix in LLVM_ROOT)"
    IF LLVM_FOUND APT llvm-19-dev libzstd-dev zlib1g-dev CONDA llvmdev=19 zstd zlib)
  if(LLVM_FOUND)
    ridgeline_need("zstd, for LLVM" IF zstd_FOUND OR NOT LLVM_ENABLE_ZSTD APT libzstd-dev CONDA zstd)
    ridgeline_need("zlib, for LLVM" IF ZLIB_FOUND OR NOT LLVM_ENABLE_ZLIB APT zlib1g-dev CONDA zlib)
  endif()
  find_library(RIDGELINE_SLEEF libsleef.so)
  ridgeline_need("SLEEF, as a shared library" IF RIDGELINE_SLEEF APT libsleef-dev CONDA sleef)
  find_program(RIDGELINE_PATCHELF patchelf NO_CACHE)
  ridgeline_need(patchelf IF RIDGELINE_PATCHELF APT patchelf CONDA patchelf)
endif()

if(RIDGELINE_PYTHON OR RIDGELINE_PREBUILT)
  if(NOT SKBUILD AND NOT Python_EXECUTABLE)
    set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/build/python-env/bin/python)
  endif()
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
  ridgeline_need("Python 3.11 or later, with its headers" IF Python_FOUND APT python3-dev CONDA python)
  # Debian's and Ubuntu's DLPack is too old. On PyPI, its authors ship the header in apache-tvm-ffi.
  function(ridgeline_has_exchange_api result folder)
    file(STRINGS ${folder}/dlpack/dlpack.h found REGEX "^} DLPackExchangeAPI;")
    if(NOT found)
      set(${result} FALSE PARENT_SCOPE)
    endif()
  endfunction()
  execute_process(ERROR_QUIET OUTPUT_VARIABLE tvm_ffi OUTPUT_STRIP_TRAILING_WHITESPACE
    COMMAND ${Python_EXECUTABLE} -c
      "import importlib.util as it; print(*it.find_spec('tvm_ffi').submodule_search_locations)")
  find_path(RIDGELINE_DLPACK dlpack/dlpack.h NO_CACHE VALIDATOR ridgeline_has_exchange_api
    HINTS ${tvm_ffi} ${RIDGELINE_PREBUILT} PATH_SUFFIXES include)
  ridgeline_need("DLPack 1.2 or later (pip install apache-tvm-ffi)" IF RIDGELINE_DLPACK CONDA dlpack)
endif()

if(RIDGELINE_TESTS AND NOT RIDGELINE_PREBUILT)
  find_package(GTest CONFIG QUIET)
  ridgeline_need("GoogleTest and GoogleMock (or pass -DRIDGELINE_TESTS=OFF)"
    IF TARGET GTest::gmock APT libgtest-dev libgmock-dev CONDA gtest gmock)
  if(RIDGELINE_ENGINE)
    find_path(RIDGELINE_RANDOM123 Random123/philox.h)
    ridgeline_need("Random123, which conda-forge lacks (or pass -DRIDGELINE_TESTS=OFF)"
      IF RIDGELINE_RANDOM123 APT librandom123-dev)
  endif()
endif()

if(missing)
  list(JOIN missing "\n    " missing)
  # A leading space keeps CMake from wrapping a line.
  set(text " Building Ridgeline needs what is missing here:\n    ${missing}\n")
  if(apt_packages)
    list(JOIN apt_packages " " names)
    string(APPEND text " On Debian or Ubuntu:\n    sudo apt-get install ${names}\n")
  endif()
  if(conda_packages)
    list(JOIN conda_packages " " names)
    string(APPEND text " In a conda environment:\n    conda install -c conda-forge ${names}\n")
  endif()
  message(FATAL_ERROR "${text}")
endif()
