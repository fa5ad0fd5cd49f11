if(WIN32)
  add_subdirectory(warriordml)
  add_subdirectory(windows)
  return()
endif()

find_library(CMOCKA cmocka REQUIRED)

# kw_add_test(io/npy kernweld_io) builds io/test_npy.c, links the libraries and registers "io/npy".
function(kw_add_test name)
  get_filename_component(folder ${name} DIRECTORY)
  get_filename_component(subject ${name} NAME)
  string(REPLACE "/" "_" target "test_${name}")
  add_executable(${target} ${PROJECT_SOURCE_DIR}/tests/${folder}/test_${subject}.c)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${target} PRIVATE ${ARGN} ${CMOCKA} m)
  add_test(NAME ${name} COMMAND ${target})
endfunction()

if(KW_TOOLS)
  add_subdirectory(io)
endif()
if(TARGET kernweld_clc)
  add_subdirectory(clc)
endif()

if(TARGET kernweld_mpi AND NOT KW_SANITIZE)
  add_subdirectory(mpi)
endif()

# Links nothing of ours, so that a test can take either the library or its objects.
add_library(test_support STATIC
  support/formulas.c support/harness.c support/kmeans.c support/points.c support/search.c
  support/tensor.c)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(test_support PUBLIC ${CMOCKA} m)
find_package(Threads REQUIRED)

# Through the public interface.
foreach(name
    devices/cpu/processor
    devices/cuda/boxes
    devices/cuda/kmeans
    devices/cuda/products
    formula/language
    formula/maths
    nn/coop
    nn/layers
    nn/net
    ops/conv
    ops/formula_cases
    ops/gemm
    ops/gemm_cases
    ops/kernel_native
    ops/kmeans_cases
    ops/kmeans_properties
    ops/search_cases
    ops/search_index
    ops/search_properties
    runtime/array
    runtime/context
    runtime/queue)
  kw_add_test(${name} test_support kernweld Threads::Threads)
endforeach()

if(KW_TOOLS AND UNIX)
  add_subdirectory(hmlp)
endif()

# Of the internals.
foreach(name
    base/half
    base/soft_fma
    base/system
    devices/cpu/encoder
    devices/cpu/jit
    devices/cpu/map
    devices/cpu/pairwise
    devices/cuda/guest
    devices/cuda/hopper
    devices/cuda/primitives
    devices/cuda/ptx
    devices/cuda/replay
    devices/cuda/replayed_steps
    devices/cuda/rounds
    devices/mlp
    runtime/transfer)
  kw_add_test(${name} test_support kernweld_objects)
endforeach()
if(KW_COMPILER_HAS_AMX)
  kw_add_test(devices/cpu/amx test_support kernweld_objects)
endif()
target_sources(test_devices_cpu_jit PRIVATE devices/cpu/programs.c)
target_sources(test_devices_cuda_primitives PRIVATE devices/cpu/programs.c)
target_compile_definitions(test_devices_cuda_ptx PRIVATE KW_PTXAS="${KW_PTXAS}")

add_subdirectory(conformance)
add_subdirectory(faults)
add_subdirectory(warriordml)
add_subdirectory(fuzz)
