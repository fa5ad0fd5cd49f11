target_sources(kernweld_objects PRIVATE
  cpu.c
  isa.c
  kernel.c
  nest.c
  product.c

  formulas/fold.c
  formulas/interpreter.c
  formulas/map.c
  formulas/pairwise.c
  formulas/port.c
  formulas/routine.c
  formulas/tally.c

  gemm/ahead.c
  gemm/conv.c
  gemm/gemm.c
  gemm/plan.c
  gemm/spread.c
  gemm/vector.c

  jit/body.c
  jit/jit.c
  jit/registers.c

  kmeans/assign.c
  kmeans/contest.c
  kmeans/kmeans.c
  kmeans/means.c
  kmeans/plain.c
  kmeans/points.c
  kmeans/scores.c

  mlp/mlp.c
  mlp/passes.c

  search/best.c
  search/encoder.c
  search/exact.c
  search/ladder.c
  search/projection.c
  search/reference.c
  search/rough.c
  search/scout.c
  search/screen.c
  search/search.c
  search/sketch.c
  search/walk.c
)

# Compiles the kernels for one instruction set, with the given flags.
function(kw_add_kernels isa)
  add_library(kernweld_${isa} STATIC
    kernels/boxes.c
    kernels/codes.c
    kernels/dense.c
    kernels/distances.c
    kernels/floats.c
    kernels/means.c
    kernels/primitives.c
    kernels/rough.c
    kernels/tiles.c
    kernels/wide.c
  )
  string(TOUPPER ${isa} name)
  target_compile_definitions(kernweld_${isa} PRIVATE KW_ISA_${name})
  # GCC's forward propagation moves casts out of a tile's loop, and leaves register copies in it.
  target_compile_options(kernweld_${isa} PRIVATE ${ARGN} $<$<C_COMPILER_ID:GNU>:-fno-tree-forwprop>)
  if(KW_SANITIZE) # these checks would keep a tile's registers in memory, at ten times the time
    target_compile_options(kernweld_${isa} PRIVATE -fno-sanitize-address-use-after-scope
                           -fno-sanitize=alignment,null,object-size,pointer-overflow)
  endif()
  target_link_libraries(kernweld_${isa} PRIVATE kernweld_headers)
  target_link_libraries(kernweld_objects PUBLIC kernweld_${isa})
endfunction()

kw_add_kernels(portable)
# TSan cannot see into generated code, and no instruction set changes what threads share.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$" AND NOT KW_SANITIZE STREQUAL thread)
  if(CMAKE_C_COMPILER_ID STREQUAL MSVC)
    set(avx2 /arch:AVX2)
    set(avx512 /arch:AVX512)
  else()
    set(avx2 -mavx2 -mfma -mf16c)
    set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
  endif()
  kw_add_kernels(avx2 ${avx2})
  target_sources(kernweld_avx2 PRIVATE kernels/grouped.c)
  kw_add_kernels(avx512 ${avx512})
  target_sources(kernweld_objects PRIVATE jit/x86/encode.c jit/x86/loops.c jit/x86/machine.c)
  target_compile_definitions(kernweld_objects PRIVATE KW_X86_KERNELS)

  include(CheckCCompilerFlag)
  check_c_compiler_flag(-mamx-int8 KW_COMPILER_HAS_AMX)
  if(KW_COMPILER_HAS_AMX AND CMAKE_SYSTEM_NAME STREQUAL Linux)
    target_sources(kernweld_avx512 PRIVATE kernels/amx.c)
    set_source_files_properties(kernels/amx.c PROPERTIES COMPILE_OPTIONS "-mamx-tile;-mamx-int8")
    set_source_files_properties(isa.c TARGET_DIRECTORY kernweld_objects
                                PROPERTIES COMPILE_DEFINITIONS KW_AMX_KERNELS)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64 AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  kw_add_kernels(neon -march=armv8.2-a+dotprod)
  target_sources(kernweld_objects PRIVATE jit/arm/encode.c jit/arm/loops.c jit/arm/machine.c)
  target_compile_definitions(kernweld_objects PRIVATE KW_ARM_KERNELS)
endif()
