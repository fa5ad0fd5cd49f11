# The host code always builds. The kernels need nvcc, and are embedded as one fatbin a module.
set(modules copy frame plain raw_screen screen settle short_base sketch)
list(APPEND modules cells gather smallest)
list(APPEND modules hopper_conv hopper_gemm conv gemm untiled)
list(APPEND modules boxes_build boxes_walk)
list(APPEND modules kmeans_assign kmeans_judge kmeans_narrow kmeans_rank)
list(APPEND modules kmeans_costs kmeans_group kmeans_ledger kmeans_means)
list(APPEND modules mlp_infer mlp_learn training)
# Templates are embedded as PTX text: name, bits of its numbers, least compute capability.
set(templates map_32_75 map_64_75 direct_32_75 direct_64_75 staged_32_75 steps_32_75 steps_32_80
              steps_64_75 steps_64_80 products_32_75 products_32_80)
set(least_nvcc 11.8)
set(KW_CUDA_ARCHITECTURES "75-real;80-real;90" CACHE STRING
    "Compute capabilities: N-real for machine code, N-virtual for PTX, N for both")

set(sources cuda.c driver.c gpu.c hopper.c kernel.c launch.c sketch.c table.c)
list(APPEND sources hopper_products.c conv.c gemm.c product.c)
foreach(name boxes guess rounds screen search short_base walk walk_costs)
  list(APPEND sources search/${name}.c)
endforeach()
foreach(name compiled map map_code packing pairs_code pairwise ptx splice tiling)
  list(APPEND sources formulas/${name}.c)
endforeach()
list(APPEND sources kmeans/assign.c kmeans/kmeans.c kmeans/ledger.c kmeans/means.c)
list(APPEND sources mlp.c replay.c training.c)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
target_sources(kernweld_objects PRIVATE ${sources} ${CMAKE_CURRENT_BINARY_DIR}/built.c)

set(missing "")
set(KW_PTXAS "" CACHE INTERNAL "For the tests, if the kernels are built")
if(NOT KW_CUDA)
  set(missing "KW_CUDA is off")
else()
  find_program(KW_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
  set(banner "")
  if(KW_NVCC)
    execute_process(COMMAND ${KW_NVCC} --version OUTPUT_VARIABLE banner ERROR_QUIET)
  endif()
  if(NOT banner MATCHES "release (([0-9]+)\\.([0-9]+))")
    set(missing "nvcc was not found")
  elseif(CMAKE_MATCH_1 VERSION_LESS least_nvcc)
    set(missing "nvcc ${CMAKE_MATCH_1} is older than ${least_nvcc}")
  else()
    set(release ${CMAKE_MATCH_1})
    math(EXPR toolkit "${CMAKE_MATCH_2} * 1000 + ${CMAKE_MATCH_3} * 10")
    # nvcc needs a C++ compiler of a version that it knows.
    file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/trial.cu "#include <cuda_fp16.h>\n")
    execute_process(COMMAND ${KW_NVCC} -std=c++17 -arch=sm_75 -E trial.cu
                    WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
                    RESULT_VARIABLE failed OUTPUT_QUIET ERROR_VARIABLE complaint)
    if(failed)
      message(STATUS "${complaint}")
      set(missing "nvcc ${release} does not work with this system's C++ compiler")
    endif()
  endif()
endif()

set(declarations "")
set(images "")
set(texts "")
set(native "")
set(has_wgmma false)
if(missing)
  message(STATUS "Building without CUDA: ${missing}")
  set(reason "\"${missing}\"")
  set(toolkit 0)
  configure_file(built.c.in built.c @ONLY)
  return()
endif()
message(STATUS "Building the CUDA kernels with nvcc ${release} for ${KW_CUDA_ARCHITECTURES}")
get_filename_component(programs ${KW_NVCC} REALPATH)
get_filename_component(programs ${programs} DIRECTORY)
set(KW_PTXAS ${programs}/ptxas CACHE INTERNAL "For the tests, if the kernels are built")

# Exactness rests on -fmad=false: only a written fma may fuse.
set(flags -std=c++17 -fmad=false -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src)
if(KW_WERROR)
  list(APPEND flags -Werror=all-warnings)
endif()
set(targets -Xfatbin=-compress-all)
foreach(architecture IN LISTS KW_CUDA_ARCHITECTURES)
  string(REGEX MATCH "^[0-9]+" capability ${architecture})
  if(NOT architecture MATCHES "-virtual$")
    set(target ${capability})
    if(capability EQUAL 90 AND release VERSION_GREATER_EQUAL 12.0)
      set(target 90a)
      set(has_wgmma true)
    endif()
    list(APPEND targets -gencode=arch=compute_${target},code=sm_${target})
    string(APPEND native "${capability}, ")
  endif()
  if(NOT architecture MATCHES "-real$")
    list(APPEND targets -gencode=arch=compute_${capability},code=compute_${capability})
  endif()
endforeach()

if(has_wgmma)
  list(APPEND templates hopper_32_90a)
endif()

# Before CMake 3.20, only Ninja can read nvcc's own list of headers.
if(POLICY CMP0116)
  cmake_policy(SET CMP0116 NEW)
else()
  file(GLOB headers kernels/*.h kernels/*.cuh templates/*.cuh ../*.h ../common/*.h ../../base/*.h)
endif()
set(embed ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
set(embedded "")

# Compiles a source with further flags, and embeds the output as kw_KIND_NAME.
macro(embed_kernels source name kind)
  if(POLICY CMP0116)
    set(listed_headers DEPFILE ${name}.d)
  endif()
  add_custom_command(
    OUTPUT ${name}_${kind}.c
    COMMAND ${KW_NVCC} ${flags} ${ARGN} -${kind} -o ${name}.${kind}
            ${CMAKE_CURRENT_SOURCE_DIR}/${source} -MD -MF ${name}.d -MT ${name}_${kind}.c
    COMMAND ${CMAKE_COMMAND} -DINPUT=${name}.${kind} -DOUTPUT=${name}_${kind}.c
            -DNAME=kw_${kind}_${name} -P ${embed}
    DEPENDS ${source} ${headers} ${embed}
    ${listed_headers}
    BYPRODUCTS ${name}.${kind}
    COMMENT "Compiling the CUDA kernels of ${source}"
    VERBATIM)
  list(APPEND embedded ${CMAKE_CURRENT_BINARY_DIR}/${name}_${kind}.c)
  string(APPEND declarations "extern const unsigned char kw_${kind}_${name}[];\n")
endmacro()

foreach(module IN LISTS modules)
  embed_kernels(kernels/${module}.cu ${module} fatbin ${targets})
  string(APPEND images "{\"${module}\", kw_fatbin_${module}}, ")
endforeach()
foreach(template IN LISTS templates)
  string(REGEX MATCH "(.+)_(.+)_([0-9]+)(a?)" matched ${template})
  string(APPEND texts
         "{\"${CMAKE_MATCH_1}\", ${CMAKE_MATCH_2}, ${CMAKE_MATCH_3}, kw_ptx_${template}}, ")
  embed_kernels(templates/${CMAKE_MATCH_1}.cu ${template} ptx
                -DKW_REAL_BITS=${CMAKE_MATCH_2} -arch=compute_${CMAKE_MATCH_3}${CMAKE_MATCH_4})
endforeach()
set(reason NULL)
configure_file(built.c.in built.c @ONLY)

add_custom_target(kernweld_cuda_kernels DEPENDS ${embedded})
add_dependencies(kernweld_objects kernweld_cuda_kernels)
set_source_files_properties(${embedded} TARGET_DIRECTORY kernweld_objects PROPERTIES GENERATED ON)
target_sources(kernweld_objects PRIVATE ${embedded})
