kw_add_test(clc/failures kernweld_clc)

# test_devices.py runs this one, as d3d12 needs the newer vkd3d.
add_executable(clc_user_kernels user_kernels.c)
set_target_properties(clc_user_kernels PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(clc_user_kernels PRIVATE test_support kernweld ${CMOCKA} m)
add_dependencies(clc_user_kernels kernweld_clc)

# The Python tests beside this file run kernels through these two programs.
find_path(KW_VKD3D_HEADERS vkd3d_utils.h PATH_SUFFIXES vkd3d)
find_library(KW_VKD3D_UTILS vkd3d-utils)
if(KW_VKD3D_HEADERS AND KW_VKD3D_UTILS AND NOT KW_SANITIZE)
  add_executable(clc_runner runner.c)
  set_target_properties(clc_runner PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(clc_runner SYSTEM PRIVATE ${KW_VKD3D_HEADERS})
  target_link_libraries(clc_runner PRIVATE ${KW_VKD3D_UTILS})
endif()

find_program(KW_MINGW x86_64-w64-mingw32-gcc)
if(KW_MINGW AND NOT KW_SANITIZE)
  set(validator ${PROJECT_BINARY_DIR}/tests/clc_validator.exe)
  add_custom_command(OUTPUT ${validator} DEPENDS validator.c
    COMMAND ${KW_MINGW} -Wall -Wextra -Werror ${CMAKE_CURRENT_SOURCE_DIR}/validator.c -o ${validator})
  add_custom_target(clc_validator ALL DEPENDS ${validator})
endif()
