# test_programs.py starts these under each launcher.
function(kw_add_ranks target library mpi folder)
  add_executable(${target} ranks.c)
  target_link_libraries(${target} PRIVATE ${library} ${mpi})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ranks RUNTIME_OUTPUT_DIRECTORY ${folder})
endfunction()

find_package(MPI 3 QUIET COMPONENTS C)
kw_add_ranks(test_ranks kernweld_mpi MPI::MPI_C ${CMAKE_CURRENT_BINARY_DIR})

# The same library, built against MPICH as well.
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(MPICH QUIET IMPORTED_TARGET mpich)
endif()
if(MPICH_FOUND)
  kw_add_mpi_library(kernweld_mpich PkgConfig::MPICH)
  kw_set_soname(kernweld_mpich)
  set_target_properties(kernweld_mpich PROPERTIES OUTPUT_NAME kernweld_mpi
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mpich)
  kw_add_ranks(test_ranks_mpich kernweld_mpich PkgConfig::MPICH ${CMAKE_CURRENT_BINARY_DIR}/mpich)
endif()
