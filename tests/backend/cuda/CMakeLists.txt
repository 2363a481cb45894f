# The CUDA back end's tests. None needs a GPU, and `gpu_test` also runs on a real one.

# NVIDIA's wheels, which scripts/python-env.sh installs, or else the toolkit.
file(GLOB wheels ${PROJECT_SOURCE_DIR}/build/python-env/lib/python*/site-packages/nvidia/cu13)
set(roots ${wheels} $ENV{CUDA_HOME} /usr/local/cuda)
find_path(RIDGELINE_CUDA_INCLUDE cuda.h HINTS ${roots} PATH_SUFFIXES include REQUIRED)
find_program(RIDGELINE_PTXAS ptxas HINTS ${roots} PATH_SUFFIXES bin REQUIRED)
find_file(RIDGELINE_LIBDEVICE libdevice.10.bc HINTS ${roots} PATH_SUFFIXES nvvm/libdevice REQUIRED)

set(simulator_folder ${PROJECT_BINARY_DIR}/tests/simulator)
add_library(simulated_driver SHARED
  simulator/driver.cpp
  simulator/grid.cpp
  simulator/host_ir.cpp
  simulator/memory.cpp
  simulator/ptx_arithmetic.cpp
  simulator/ptx_machine.cpp
  simulator/ptx_parser.cpp
  simulator/traffic.cpp)
set_target_properties(simulated_driver PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${simulator_folder})
target_include_directories(simulated_driver
  PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(simulated_driver SYSTEM PUBLIC ${RIDGELINE_CUDA_INCLUDE})
llvm_map_components_to_libnames(ir_parser asmparser)
target_link_libraries(simulated_driver
  PRIVATE ridgeline::ridgeline ridgeline_llvm ${ir_parser} fmt::fmt Boost::headers)
target_link_options(simulated_driver PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections)

set(simulated RIDGELINE_VERIFY=1
  LD_LIBRARY_PATH=${simulator_folder} RIDGELINE_LIBDEVICE=${RIDGELINE_LIBDEVICE})

# Runs COMMAND over the simulated driver.
function(simulated_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "COMMAND;ENVIRONMENT")
  add_test(NAME ${name} COMMAND ${arg_COMMAND} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS cuda
    ENVIRONMENT "${simulated};${arg_ENVIRONMENT}" FAIL_REGULAR_EXPRESSION "misuse of the driver")
endfunction()

# Neither is discovered, since each needs a driver.
ridgeline_test(gpu SLOW
  SOURCES devices_test.cpp kernels_test.cpp lab_test.cpp
  LIBRARIES engine_support ridgeline::lab)
ridgeline_test(driver SLOW
  SOURCES capture_test.cpp declarations.cpp driver_test.cpp ptx_test.cpp traffic_test.cpp
  LIBRARIES engine_support ridgeline::lab simulated_driver)
set_target_properties(gpu_test driver_test PROPERTIES EXCLUDE_FROM_ALL OFF)
target_compile_definitions(driver_test PRIVATE PTXAS="${RIDGELINE_PTXAS}")

simulated_test(gpu_ptx_assembles COMMAND driver_test --gtest_filter=Ptx*)
if(LLVM_VERSION_MAJOR EQUAL 18)
  simulated_test(gpu_is_refused COMMAND ridgeline_command bench repeat --device cuda --iterations 1)
  set_tests_properties(gpu_is_refused PROPERTIES PASS_REGULAR_EXPRESSION "build with LLVM 19 or later")
  return()
endif()

simulated_test(gpu_driver_calls COMMAND driver_test --gtest_filter=-Ptx*)
simulated_test(gpu_devices_and_lab COMMAND gpu_test --gtest_filter=-Kernels*)

foreach(case
    add_M1_N1_K1_cuda_dtype_onetorch.int32_dtype_twotorch.int32
    copy__M8_N32_K256_cuda_dtype_onetorch.int8_dtype_twotorch.int32
    repeat_shape[16,1,32]_repeats[1,4,1,2]_cuda)
  string(REGEX MATCH "^[a-z]+" op ${case})
  simulated_test(gpu_bench_${op} COMMAND ridgeline_command bench --test-name ${case} --iterations 1)
  set_tests_properties(gpu_bench_${op} PROPERTIES PASS_REGULAR_EXPRESSION "1 verified")
endforeach()

# The engine's own comparisons with the reference interpreter, with the kernels on the GPU.
file(STRINGS differential_tests.txt differential)
list(JOIN differential : differential)
foreach(form ptx ir)
  set(settings RIDGELINE_SIMULATE=${form} RIDGELINE_TEST_DEVICE=cuda)
  simulated_test(gpu_kernels_as_${form}
    COMMAND gpu_test --gtest_filter=Kernels* ENVIRONMENT ${settings})
  simulated_test(gpu_properties_as_${form}
    COMMAND engine_test --gtest_filter=${differential} ENVIRONMENT ${settings})
endforeach()

if(RIDGELINE_PYTHON)
  simulated_test(gpu_from_python
    COMMAND ${PROJECT_SOURCE_DIR}/build/python-env/bin/python -m pytest --quiet --capture=sys tests/backend/cuda
    ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()
