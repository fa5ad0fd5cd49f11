find_package(ZLIB REQUIRED)
find_library(CJSON cjson REQUIRED)
find_path(CJSON_HEADERS cjson/cJSON.h REQUIRED)

# It compiles its own copy of a few files of src/, which libkernweld does not export.
add_library(kernweld_io SHARED
  bytes.c decimal.c elements.c format.c idx.c npy.c output.c report.c sink.c source.c system.c
  model.c model_load.c model_save.c safetensors.c table.c utf16.c vecs.c os_${KW_SYSTEM}.c
  mapping_${KW_SYSTEM}.c
  csv/columns.c csv/doubts.c csv/layout.c csv/numbers.c csv/read.c csv/rows.c csv/totals.c
  csv/write.c
  ../src/base/error.c ../src/base/view.c ../src/base/text.c ../src/runtime/options.c
  ../src/base/${KW_SYSTEM}/system.c)
target_include_directories(kernweld_io PUBLIC ${PROJECT_SOURCE_DIR}/include
                           PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_include_directories(kernweld_io SYSTEM PRIVATE ${CJSON_HEADERS})
target_compile_definitions(kernweld_io PRIVATE ZLIB_CONST CJSON_HIDE_SYMBOLS)
target_link_libraries(kernweld_io PUBLIC kernweld PRIVATE ZLIB::ZLIB ${CJSON} ${KW_LIBM})
kw_export(kernweld_io ${PROJECT_SOURCE_DIR}/include/kernweld_io.h)
