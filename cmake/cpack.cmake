# CPack makes a zip of a Windows build, and Debian packages of any other.
set(CPACK_PACKAGE_CONTACT "The Kernweld maintainers")
set(CPACK_PACKAGE_VENDOR ${CPACK_PACKAGE_CONTACT})
set(CPACK_PACKAGE_DESCRIPTION "The libraries, their headers, the command and the manual.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

if(WIN32)
  set(CPACK_GENERATOR ZIP)
else()
  set(CPACK_GENERATOR DEB)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON) # which also has ldconfig run
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  set(CPACK_DEBIAN_MAIN_PACKAGE_NAME kernweld)
  set(CPACK_DEBIAN_MAIN_PACKAGE_SUGGESTS
      "kernweld-mpi, ocl-icd-libopencl1, clang-15, libclc-15, llvm-15, llvm-spirv-15, spirv-tools")

  # libkernweld_mpi is apart, so that nobody else has to install an MPI. It reads libkernweld's
  # structs, and so needs the very same version.
  set(CPACK_DEB_COMPONENT_INSTALL ON)
  set(CPACK_COMPONENT_MPI_DESCRIPTION "The library that divides a job among MPI's ranks.")
  set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "kernweld (= ${PROJECT_VERSION})")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
endif()
include(CPack)
