find_package(Threads REQUIRED)

add_library(kernweld_headers INTERFACE)
target_include_directories(kernweld_headers INTERFACE ${PROJECT_SOURCE_DIR}/include
                                                      ${CMAKE_CURRENT_SOURCE_DIR})

# Tests of the internals link these objects; everything else links the library.
add_library(kernweld_objects OBJECT
  base/error.c
  base/executable.c
  base/library.c
  base/memory.c
  base/system.c
  base/text.c
  base/thread.c
  base/view.c

  formula/program.c

  runtime/array.c
  runtime/context.c
  runtime/device.c
  runtime/future.c
  runtime/options.c
  runtime/pool.c
  runtime/queue.c
  runtime/task.c
  runtime/transfer.c

  devices/common/frame.c
  devices/kinds.c

  ops/conv/conv.c
  ops/conv/passes.c

  ops/gemm/floats.c
  ops/gemm/gemm.c
  ops/gemm/norms.c
  ops/gemm/stack.c
  ops/gemm/strassen.c

  ops/search/index.c
  ops/search/nearest.c
  ops/search/radius.c
  ops/search/sweep.c
)
target_compile_definitions(kernweld_objects PRIVATE KW_BUILDING)
target_link_libraries(kernweld_objects PUBLIC kernweld_headers Threads::Threads ${CMAKE_DL_LIBS} m)

add_subdirectory(devices/cpu)
add_subdirectory(devices/cuda)

add_library(kernweld SHARED)
target_link_libraries(kernweld PRIVATE kernweld_objects)
target_include_directories(kernweld PUBLIC ${PROJECT_SOURCE_DIR}/include)
