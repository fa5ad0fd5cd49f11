# Each program runs on the CPU and CUDA as the others do, and then once on each further device.
add_library(conformance_suite STATIC suite.c)
target_link_libraries(conformance_suite PUBLIC test_support PRIVATE kernweld_headers)
find_library(KW_OCLGRIND oclgrind-rt-icd PATH_SUFFIXES oclgrind)
set(simulated KERNWELD_DEVICE=opencl KERNWELD_TEST_AS=gpu OCL_ICD_VENDORS=${KW_OCLGRIND}
              OCLGRIND_DATA_RACES=1 OCLGRIND_UNIFORM_WRITES=1 OCLGRIND_NUM_THREADS=1)
# Oclgrind 21 stops at a marker that LLVM leaves where it inlines a function that returns a struct.
list(APPEND simulated OCLGRIND_BUILD_OPTIONS=-Dalways_inline=noinline)
set(report "\n\tKernel: ") # in each of Oclgrind's
set(with_vkd3d ${CMAKE_CURRENT_SOURCE_DIR}/with-vkd3d.sh)

# again(maps d3d12 "A=1;B=2" [RUNNER...]) runs conformance/maps with those variables.
function(again subject label variables)
  add_test(NAME conformance/${subject}:${label}
           COMMAND ${ARGN} $<TARGET_FILE:test_conformance_${subject}>)
  set_tests_properties(conformance/${subject}:${label} PROPERTIES ENVIRONMENT "${variables}"
                       FAIL_REGULAR_EXPRESSION "${report}")
endfunction()

foreach(subject kernels maps networks pairwise products search sizes)
  kw_add_test(conformance/${subject} conformance_suite kernweld_objects)
  again(${subject} opencl KERNWELD_DEVICE=opencl)
  if(KW_SANITIZE)
    continue()
  endif()
  again(${subject} d3d12 KERNWELD_DEVICE=d3d12 ${with_vkd3d})
  if(KW_OCLGRIND AND NOT subject STREQUAL sizes)
    again(${subject} oclgrind "${simulated}")
  endif()
endforeach()
again(search opencl-without-f64 "KERNWELD_DEVICE=opencl;KERNWELD_TEST_AS=f32")

if(KW_OCLGRIND AND NOT KW_SANITIZE)
  add_executable(conformance_race race.c)
  set_target_properties(conformance_race PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(conformance_race PRIVATE kernweld)
  add_test(NAME conformance/a-race-is-reported COMMAND conformance_race)
  set_tests_properties(conformance/a-race-is-reported PROPERTIES ENVIRONMENT "${simulated}"
                       PASS_REGULAR_EXPRESSION "${report}")
endif()

if(KW_VKD3D_HEADERS AND NOT KW_SANITIZE)
  add_executable(test_conformance_direct3d test_direct3d.c)
  set_target_properties(test_conformance_direct3d PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(test_conformance_direct3d PRIVATE conformance_suite kernweld_objects ${CMOCKA})
  again(direct3d d3d12 KERNWELD_DEVICE=d3d12 ${with_vkd3d})
endif()
