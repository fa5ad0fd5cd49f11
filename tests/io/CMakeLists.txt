foreach(subject csv decimal binary model output)
  kw_add_test(io/${subject} kernweld_io)
endforeach()
target_compile_definitions(test_io_model PRIVATE MODELS="${CMAKE_CURRENT_SOURCE_DIR}/models/")
