# One file: it holds its own copy of Kernweld, and exports none of it.
add_library(warriordml_objects OBJECT buffers.c context.c handle.c launch.c layers.c program.c)
target_include_directories(warriordml_objects PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}
                           PRIVATE ${PROJECT_SOURCE_DIR}/include)
add_library(WarriorDML SHARED)
target_link_libraries(WarriorDML PRIVATE warriordml_objects kernweld_objects)
kw_export(WarriorDML ${CMAKE_CURRENT_SOURCE_DIR}/WarriorDML.h)

set(parts dialect.h job.h layers.h entry.h)
list(TRANSFORM parts PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/kernels/)
set(source ${CMAKE_CURRENT_BINARY_DIR}/warrior.source)
add_custom_command(OUTPUT ${source} COMMAND ${CMAKE_COMMAND} -E cat ${parts} > ${source}
                   DEPENDS ${parts} VERBATIM)

# Embeds warrior.FORM as dml_FORM. A command may follow, which makes it from the source.
function(embed_form form)
  set(embed ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  set(make ${ARGN})
  if(NOT make)
    set(make ${CMAKE_COMMAND} -E true)
  endif()
  add_custom_command(
    OUTPUT dml_${form}.c
    COMMAND ${make}
    COMMAND ${CMAKE_COMMAND} -DINPUT=warrior.${form} -DOUTPUT=dml_${form}.c -DNAME=dml_${form}
            -P ${embed}
    DEPENDS ${source} ${embed}
    VERBATIM)
  target_sources(warriordml_objects PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/dml_${form}.c)
endfunction()

function(leave_out form)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/warrior.${form} "")
  embed_form(${form})
endfunction()

embed_form(source)

find_program(KW_FXC fxc)
find_program(KW_VKD3D_COMPILER vkd3d-compiler HINTS ${PROJECT_SOURCE_DIR}/build/vkd3d)
set(banner "")
if(KW_VKD3D_COMPILER)
  execute_process(COMMAND ${KW_VKD3D_COMPILER} --version OUTPUT_VARIABLE banner)
endif()
if(KW_FXC)
  embed_form(dxbc ${KW_FXC} /nologo /Gis /T cs_5_0 /E warrior /Fo warrior.dxbc ${source})
elseif(banner MATCHES "version ([0-9]+)" AND CMAKE_MATCH_1 GREATER_EQUAL 2)
  embed_form(dxbc ${KW_VKD3D_COMPILER} -x hlsl -b dxbc-tpf -p cs_5_0 -e warrior -o warrior.dxbc
             ${source})
else()
  message(STATUS "Building WarriorDML without DXBC: neither fxc nor vkd3d-compiler 2 was found")
  unset(KW_VKD3D_COMPILER CACHE) # so that a newer one is found later
  leave_out(dxbc)
endif()

if(KW_PTXAS)
  embed_form(ptx ${KW_NVCC} -x cu -arch=compute_75 -fmad=false -ptx -o warrior.ptx ${source})
else()
  leave_out(ptx)
endif()
