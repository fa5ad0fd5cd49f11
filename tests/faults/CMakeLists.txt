add_library(faults_scenarios STATIC handles.c scenarios.c trial.c)
target_link_libraries(faults_scenarios PUBLIC test_support)
target_compile_options(faults_scenarios PRIVATE -O0) # only calls, and quicker to compile

kw_add_test(faults/threads faults_scenarios kernweld Threads::Threads)
if(KW_SANITIZE STREQUAL thread)
  return()
endif()

# It runs before a sanitizer has started, and stands in front of it.
add_library(faults_injector OBJECT injector.c)
target_include_directories(faults_injector PRIVATE ..)
target_compile_options(faults_injector PRIVATE -fno-sanitize=all -fno-builtin)
if(NOT KW_SANITIZE)
  add_library(faults_preload MODULE $<TARGET_OBJECTS:faults_injector>)
  target_link_libraries(faults_preload PRIVATE ${CMAKE_DL_LIBS})
endif()

add_library(faults_sweep STATIC sweep.c)
target_link_libraries(faults_sweep PUBLIC faults_scenarios ${CMAKE_DL_LIBS})
if(KW_SANITIZE)
  target_compile_definitions(faults_sweep PUBLIC KW_ADDRESS_SANITIZER)
endif()

kw_add_test(faults/allocations faults_injector faults_sweep kernweld)
kw_add_test(faults/cycles faults_injector faults_sweep kernweld)
kw_add_test(faults/device faults_injector faults_sweep kernweld_objects)
if(KW_TOOLS)
  kw_add_test(faults/files faults_injector faults_sweep kernweld_io)
endif()
if(NOT KW_SANITIZE) # whose allocator a fork may catch locked
  kw_add_test(faults/fork faults_scenarios kernweld Threads::Threads)
  add_test(NAME faults/device:opencl COMMAND test_faults_device)
  set_tests_properties(faults/device:opencl PROPERTIES ENVIRONMENT KERNWELD_DEVICE=opencl)
endif()
