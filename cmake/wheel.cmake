# What pip installs beside the Python package. A wheel holds no links, so no library has a version.
add_custom_target(python_libraries DEPENDS kernweld)
install(FILES $<TARGET_FILE:kernweld> DESTINATION kernweld COMPONENT python
        RENAME libkernweld${CMAKE_SHARED_LIBRARY_SUFFIX})

if(TARGET kernweld_mpi)
  set_target_properties(kernweld_mpi PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
  add_dependencies(python_libraries kernweld_mpi)
  install(TARGETS kernweld_mpi DESTINATION kernweld COMPONENT python)
endif()
