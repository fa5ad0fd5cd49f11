# What the benchmarks time from C.
add_executable(net_steps net_steps.c)
target_link_libraries(net_steps PRIVATE kernweld)
set_target_properties(net_steps PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
