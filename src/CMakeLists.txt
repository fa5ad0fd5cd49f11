find_package(Threads REQUIRED)

add_library(kernweld_headers INTERFACE)
target_include_directories(kernweld_headers INTERFACE ${PROJECT_SOURCE_DIR}/include
                                                      ${CMAKE_CURRENT_SOURCE_DIR})

# Tests of the internals link these objects; everything else links the library.
add_library(kernweld_objects OBJECT
  base/error.c
  base/memory.c
  base/text.c
  base/view.c
  base/${KW_SYSTEM}/executable.c
  base/${KW_SYSTEM}/library.c
  base/${KW_SYSTEM}/pages.c
  base/${KW_SYSTEM}/system.c
  base/${KW_SYSTEM}/thread.c

  formula/builtins.c
  formula/code.c
  formula/derive.c
  formula/expand.c
  formula/faults.c
  formula/formula.c
  formula/graph.c
  formula/lower.c
  formula/maths/circular.c
  formula/maths/exponential.c
  formula/maths/inverse.c
  formula/maths/logarithm.c
  formula/outline.c
  formula/parse.c
  formula/problem.c
  formula/program.c
  formula/scan.c
  formula/terms.c
  formula/workshop.c

  runtime/array.c
  runtime/context.c
  runtime/device.c
  runtime/future.c
  runtime/guard.c
  runtime/options.c
  runtime/peers.c
  runtime/pool.c
  runtime/queue.c
  runtime/streamer.c
  runtime/task.c
  runtime/transfer.c

  devices/common/frame.c
  devices/common/tree.c
  devices/kinds.c
  devices/opencl/loader.c
  devices/opencl/opencl.c
  devices/opencl/queue.c

  ops/conv/conv.c
  ops/conv/passes.c

  ops/gemm/floats.c
  ops/gemm/gemm.c
  ops/gemm/mapped.c
  ops/gemm/norms.c
  ops/gemm/stack.c
  ops/gemm/strassen.c

  ops/kernel/kernel.c
  ops/kernel/launch.c
  ops/kernel/parameters.c

  ops/map/map.c
  ops/map/passes.c
  ops/pairwise/fold.c
  ops/pairwise/passes.c
  ops/partial.c
  ops/plan/axes.c
  ops/plan/blocks.c
  ops/plan/cache.c
  ops/plan/explain.c
  ops/plan/host_passes.c
  ops/plan/plan.c
  ops/plan/planner.c
  ops/plan/routine.c
  ops/plan/run.c
  ops/plan/schedule.c
  ops/plan/sharded.c

  ops/kmeans/greedy.c
  ops/kmeans/kmeans.c
  ops/kmeans/lloyd.c
  ops/kmeans/lottery.c
  ops/kmeans/means.c
  ops/kmeans/problem.c
  ops/kmeans/resident.c
  ops/kmeans/seeds.c
  ops/kmeans/streamed.c

  ops/search/formula.c
  ops/search/index.c
  ops/search/nearest.c
  ops/search/radius.c
  ops/search/sharded.c
  ops/search/sweep.c

  nn/algebra.c
  nn/batches.c
  nn/chain.c
  nn/checks.c
  nn/description.c
  nn/layer.c
  nn/loss.c
  nn/net.c
  nn/optimizer.c
  nn/predict.c
  nn/sharded.c
  nn/step.c
  nn/tensors.c
  nn/train.c
  nn/coop/call.c
  nn/coop/layer.c
  nn/coop/storage.c
  nn/coop/training.c
  nn/layers/activation.c
  nn/layers/conv.c
  nn/layers/dense.c
  nn/layers/dropout.c
  nn/layers/lstm.c
  nn/layers/module.c
  nn/layers/pool.c
)
if(MINGW)
  target_sources(kernweld_objects PRIVATE base/windows/mingw_maths.c)
endif()
target_link_libraries(kernweld_objects PUBLIC kernweld_headers Threads::Threads ${CMAKE_DL_LIBS}
                      ${KW_LIBM})

add_subdirectory(devices/cpu)
add_subdirectory(devices/cuda)
add_subdirectory(devices/d3d12)
add_subdirectory(devices/portable)

add_library(kernweld SHARED)
target_link_libraries(kernweld PRIVATE kernweld_objects)
target_include_directories(kernweld PUBLIC ${PROJECT_SOURCE_DIR}/include)
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/kernweld*.h)
list(FILTER headers EXCLUDE REGEX "_(io|mpi|clc)\\.h$") # of other libraries
kw_export(kernweld ${headers})
set(KW_CORE_HEADERS ${headers} PARENT_SCOPE)
