# kw_export(TARGET HEADER...) makes a shared library export the functions that those headers declare
# as `..._CALL name(`, and no others, whatever is linked into it.
function(kw_export target)
  set(names "")
  foreach(header IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
    file(READ ${header} text)
    string(REGEX MATCHALL "_CALL [A-Za-z0-9_]+\\(" declared "${text}")
    list(TRANSFORM declared REPLACE "_CALL (.+)\\(" "\\1")
    list(APPEND names ${declared})
  endforeach()
  if(WIN32)
    list(JOIN names "\n" names)
    set(list ${CMAKE_CURRENT_BINARY_DIR}/${target}.def)
    file(CONFIGURE OUTPUT ${list} CONTENT "EXPORTS\n${names}\n")
    target_sources(${target} PRIVATE ${list})
  else()
    set(list ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
    file(CONFIGURE OUTPUT ${list} CONTENT "{ global: ${names}; local: *; };\n")
    target_link_options(${target} PRIVATE LINKER:--version-script=${list})
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${list})
  endif()
endfunction()

# The soname is libNAME.so.0 in every release, since none breaks a program. KW_SONAME, in
# src/base/library.h, has the same number.
function(kw_set_soname target)
  set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
endfunction()
