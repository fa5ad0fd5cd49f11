# The check loads the library by name, so it links only what it needs of src/base.
set(system ${PROJECT_SOURCE_DIR}/src/base/${KW_SYSTEM})
add_executable(warriordml_check cases.c client.c functions.c main.c networks.c reference.c threads.c
                                ${system}/library.c ${system}/thread.c)
target_include_directories(warriordml_check PRIVATE ${PROJECT_SOURCE_DIR}/compat/warriordml)
find_package(Threads REQUIRED)
target_link_libraries(warriordml_check PRIVATE kernweld_headers Threads::Threads ${CMAKE_DL_LIBS}
                                               ${KW_LIBM})
add_dependencies(warriordml_check WarriorDML)
if(WIN32)
  return() # tests/windows runs it
endif()
set_target_properties(warriordml_check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

set(devices cpu)
if(NOT KW_SANITIZE)
  list(APPEND devices cuda d3d12 opencl)
endif()
foreach(device IN LISTS devices)
  add_test(NAME warriordml/${device} COMMAND warriordml_check $<TARGET_FILE:WarriorDML>)
  set_tests_properties(warriordml/${device} PROPERTIES ENVIRONMENT KERNWELD_DEVICE=${device}
                                                       SKIP_RETURN_CODE 77)
endforeach()
if(NOT KW_SANITIZE AND NOT KW_VKD3D_COMPILER) # so there is no DXBC
  set_tests_properties(warriordml/d3d12 PROPERTIES SKIP_REGULAR_EXPRESSION "at stage 8")
endif()

kw_add_test(warriordml/faults warriordml_objects kernweld_objects)
target_link_options(test_warriordml_faults PRIVATE
                    LINKER:--wrap=kw_context_create,--wrap=kw_kernel_create,--wrap=kw_context_wait)
target_include_directories(test_warriordml_faults PRIVATE ${PROJECT_SOURCE_DIR}/include)
