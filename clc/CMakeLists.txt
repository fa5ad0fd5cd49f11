# libkernweld_clc stands alone. Its tools are looked for when it runs, so it needs only headers here.
find_path(KW_SPIRV_HEADERS spirv/unified1/OpenCL.std.h)
if(NOT KW_SPIRV_HEADERS)
  message(STATUS "Kernweld: no SPIRV-Headers, so the OpenCL C compiler is left out")
  return()
endif()
set(KW_LIBCLC /usr/lib/clc/spirv64-mesa3d-.spv CACHE FILEPATH "Where libclc's SPIR-V is when kernels are compiled")

execute_process(COMMAND git rev-parse --short=15 HEAD WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
set_source_files_properties(context.c PROPERTIES
  COMPILE_DEFINITIONS "CLC_VERSION=0x0${commit};CLC_LIBCLC=\"${KW_LIBCLC}\"")

add_library(clc_objects OBJECT
  context.c to_dxil.c
  base/job.c base/map.c base/posix.c base/system.c
  front/axes.c front/compile.c front/link.c front/object.c front/reflect.c
  spirv/module.c spirv/prune.c spirv/types.c
  ir/build.c ir/doubles.c ir/flow.c ir/fold.c ir/rewrite.c
  translate/arithmetic.c translate/builtins.c translate/composites.c translate/conversions.c
  translate/entry.c translate/floats.c translate/functions.c translate/groups.c translate/images.c
  translate/instructions.c translate/integers.c translate/library.c translate/memory.c
  translate/values.c translate/variables.c translate/vector_access.c translate/work_items.c
  passes/exchange.c passes/exits.c passes/images.c passes/join.c passes/loops.c passes/memory.c passes/print.c passes/promote.c
  passes/simplify.c passes/split.c passes/ssa.c passes/tables.c passes/widen.c
  dxil/accesses.c dxil/bitcode.c dxil/bitstream.c dxil/calls.c dxil/container.c dxil/digest.c
  dxil/instructions.c dxil/llvm.c dxil/metadata.c)
target_compile_definitions(clc_objects PRIVATE CLC_BUILDING $<$<BOOL:${KW_FUZZ}>:CLC_MOST_MIB=128>)
target_include_directories(clc_objects PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(clc_objects SYSTEM PUBLIC ${KW_SPIRV_HEADERS})
target_link_libraries(clc_objects PUBLIC m)

add_library(kernweld_clc SHARED)
target_link_libraries(kernweld_clc PRIVATE clc_objects)
target_include_directories(kernweld_clc PUBLIC ${PROJECT_SOURCE_DIR}/include)
