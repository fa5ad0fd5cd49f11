# find_package(kernweld) defines kernweld::kernweld, and kernweld::NAME for each of these components
# that is installed: io, mpi, clc, hmlp and warriordml.

# The real folder: found through /lib, which is a link to /usr/lib, it would have no ../include.
get_filename_component(_kernweld_folder "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
include("${_kernweld_folder}/kernweld-targets.cmake")
foreach(_kernweld_name io mpi clc hmlp warriordml)
  include("${_kernweld_folder}/kernweld-${_kernweld_name}-targets.cmake" OPTIONAL)
endforeach()

foreach(_kernweld_name IN LISTS kernweld_FIND_COMPONENTS)
  if(TARGET kernweld::${_kernweld_name})
    set(kernweld_${_kernweld_name}_FOUND TRUE)
  elseif(kernweld_FIND_REQUIRED_${_kernweld_name})
    set(kernweld_FOUND FALSE)
    set(kernweld_NOT_FOUND_MESSAGE "Kernweld was installed without ${_kernweld_name}")
  endif()
endforeach()
unset(_kernweld_folder)
