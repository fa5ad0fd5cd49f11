set(sources call.c code.c copy.c gemm.c kmeans.c map.c memory.c pairwise.c product.c smallest.c
            source.c table.c user.c search/host_judge.c search/judge.c search/round.c
            search/screen.c search/search.c)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)

# The kernels are embedded as text, and compiled by the driver when they are first used.
file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cl)
set(embed ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
set(embedded "")
set(includes "")
set(rows "")
foreach(kernel IN LISTS kernels)
  get_filename_component(name ${kernel} NAME_WE)
  add_custom_command(
    OUTPUT ${name}.inc
    COMMAND ${CMAKE_COMMAND} -DINPUT=${kernel} -DOUTPUT=${name}.inc -DNAME=kw_text_of_${name} -P ${embed}
    DEPENDS ${kernel} ${embed}
    COMMENT "Embedding the portable kernel ${name}"
    VERBATIM)
  list(APPEND embedded ${CMAKE_CURRENT_BINARY_DIR}/${name}.inc)
  string(APPEND includes "#include \"${name}.inc\"\n")
  string(APPEND rows "{\"${name}\", kw_text_of_${name}}, ")
endforeach()
configure_file(files.c.in files.c @ONLY)
add_custom_target(kernweld_portable_kernels DEPENDS ${embedded})
add_dependencies(kernweld_objects kernweld_portable_kernels)
target_sources(kernweld_objects PRIVATE ${sources} ${CMAKE_CURRENT_BINARY_DIR}/files.c)
