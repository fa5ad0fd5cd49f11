# What `cmake --install` installs. docs/install.md lists it.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/kernweld)
set(data_folder ${CMAKE_INSTALL_DATADIR}/kernweld)

# Installed files find each other by relative paths, so that the whole tree can be moved.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

# One search path serves in the build folder and once installed. Left to change it, CMake would pad
# the first with empty entries, which mean the working folder.
function(kw_search_for_libraries target)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "${ARGN}" BUILD_WITH_INSTALL_RPATH ON
                        INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

# If TARGET is built, installs it as CMake's kernweld::NAME and pkg-config's kernweld-NAME.
function(kw_install_library target name description)
  if(NOT TARGET ${target})
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 3 arg "" COMPONENT "HEADERS;REQUIRES")
  set(component COMPONENT main)
  if(arg_COMPONENT)
    set(component COMPONENT ${arg_COMPONENT})
  endif()
  string(REPLACE kernweld-kernweld kernweld module kernweld-${name})

  kw_set_soname(${target})
  kw_search_for_libraries(${target} $ORIGIN)
  get_property(includes TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name}
                        INTERFACE_INCLUDE_DIRECTORIES "$<BUILD_INTERFACE:${includes}>")
  install(TARGETS ${target} EXPORT ${module}-targets
          RUNTIME ${component} LIBRARY ${component} ARCHIVE ${component}
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${module}-targets NAMESPACE kernweld:: DESTINATION ${package_folder} ${component})
  install(FILES ${arg_HEADERS} TYPE INCLUDE ${component})

  configure_file(cmake/library.pc.in pkgconfig/${module}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/pkgconfig/${module}.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig ${component})
endfunction()

kw_install_library(kernweld kernweld "${PROJECT_DESCRIPTION}" HEADERS ${KW_CORE_HEADERS})
kw_install_library(kernweld_io io "Kernweld's file formats"
                   HEADERS include/kernweld_io.h REQUIRES kernweld)
kw_install_library(kernweld_mpi mpi "Kernweld over the ranks of an MPI communicator"
                   HEADERS include/kernweld_mpi.h REQUIRES kernweld COMPONENT mpi)
kw_install_library(kernweld_clc clc "OpenCL C to SPIR-V and DXIL" HEADERS include/clc_compiler.h)
kw_install_library(hmlp hmlp "HMLP's interface, on Kernweld" HEADERS compat/hmlp/include/hmlp.h)
kw_install_library(WarriorDML warriordml "WarriorDML's interface, on Kernweld"
                   HEADERS compat/warriordml/WarriorDML.h)
if(TARGET hmlp)
  install(DIRECTORY compat/hmlp/include/hmlp TYPE INCLUDE)
endif()

# No release breaks a program that was written for an earlier one.
write_basic_package_version_file(kernweld-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/kernweld-config.cmake ${PROJECT_BINARY_DIR}/kernweld-config-version.cmake
        DESTINATION ${package_folder})

if(TARGET kernweld_command)
  kw_search_for_libraries(kernweld_command $ORIGIN/../lib $ORIGIN/${bin_to_lib})
  install(TARGETS kernweld_command)
endif()
if(TARGET kernweld_manual)
  install(FILES ${PROJECT_BINARY_DIR}/man/kernweld.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

install(DIRECTORY bindings/pascal DESTINATION ${data_folder})
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)

if(WIN32)
  install(DIRECTORY bindings/mql5 DESTINATION ${data_folder})
  # Of what is linked in statically. scripts/windows-libraries.sh gathers them.
  find_path(KW_LICENSES libpng.txt PATHS /licenses NO_DEFAULT_PATH)
  if(KW_LICENSES)
    install(DIRECTORY ${KW_LICENSES}/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses)
  else()
    install(CODE "message(WARNING \"The licences of zlib, cJSON and libpng are not included\")")
  endif()
endif()
