add_executable(slang_mlp slang_mlp.c)
target_link_libraries(slang_mlp PRIVATE kernweld)
set_target_properties(slang_mlp PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
