cmake_minimum_required(VERSION 3.18)

file(STRINGS include/kernweld.h version_lines REGEX "^#define KW_VERSION_")
string(REGEX MATCHALL "[0-9]+" version "${version_lines}")
list(JOIN version "." version)
project(kernweld VERSION ${version} LANGUAGES C)

option(KW_CUDA "Build the CUDA kernels, if nvcc is found" ON)
option(KW_TOOLS "Build libkernweld_io and the command (needs zlib and libpng)" ON)
option(KW_TESTS "Build the tests (needs cmocka)" OFF)
option(KW_SANITIZE "Build with ASan and UBSan" OFF)
option(KW_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Exactness rests on -ffp-contract=off: only a written fma may fuse.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -Wvla -ffp-contract=off -fno-math-errno)
add_compile_definitions(_GNU_SOURCE)
if(KW_WERROR)
  add_compile_options(-Werror)
endif()
if(KW_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

add_subdirectory(src)
if(KW_TOOLS)
  add_subdirectory(io)
  add_subdirectory(cli)
endif()
if(SKBUILD) # the Python wheel carries the library as one plain file
  install(FILES $<TARGET_FILE:kernweld> DESTINATION kernweld COMPONENT python
          RENAME libkernweld${CMAKE_SHARED_LIBRARY_SUFFIX})
endif()
if(KW_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
