# What the benchmarks time from C.
add_executable(net_steps net_steps.c)
target_link_libraries(net_steps PRIVATE kernweld)
set_target_properties(net_steps PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Those that only `make bench` builds.
add_custom_target(bench_drivers)
if(TARGET hmlp)
  add_library(hmlp_calls MODULE EXCLUDE_FROM_ALL hmlp_calls.cpp)
  target_compile_options(hmlp_calls PRIVATE -march=native -ffast-math)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64") # or the rival's exp leaves AVX-512 unused
    target_compile_options(hmlp_calls PRIVATE -mprefer-vector-width=512)
  endif()
  target_link_libraries(hmlp_calls PRIVATE hmlp kernweld)
  set_target_properties(hmlp_calls PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(bench_drivers hmlp_calls)
endif()
