# -DMPI_C_COMPILER=mpicc.mpich picks one MPI of several.
if(KW_MPI)
  find_package(MPI 3 QUIET COMPONENTS C)
endif()
if(NOT KW_MPI OR NOT MPI_C_FOUND)
  message(STATUS "Building without libkernweld_mpi: KW_MPI is off, or no MPI was found")
  return()
endif()

# It compiles its own copy of a few files of src/, which libkernweld does not export.
function(kw_add_mpi_library target mpi)
  set(sources mpi/context.c mpi/placement.c mpi/transport.c src/base/error.c src/base/memory.c
              src/base/posix/system.c src/runtime/options.c src/runtime/peers.c)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/)
  add_library(${target} SHARED ${sources})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PUBLIC kernweld PRIVATE ${mpi})
  kw_export(${target} ${PROJECT_SOURCE_DIR}/include/kernweld_mpi.h)
endfunction()

kw_add_mpi_library(kernweld_mpi MPI::MPI_C)
