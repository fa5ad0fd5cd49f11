find_package(PNG 1.6.22 REQUIRED)
find_package(Threads REQUIRED)

add_executable(kernweld_command
  arguments.c bindings.c canvas.c chart.c devices.c formulas.c input.c kmeans.c kmeans_plot.c knn.c
  help.c main.c manual.c neighbours.c output.c progress.c ranks.c report.c samples.c
  dataset.c lesson.c loss_plot.c model.c predict.c series.c split.c train.c
  selftest.c selftest_formulas.c selftest_kmeans.c selftest_products.c
  system_${KW_SYSTEM}.c ../src/base/${KW_SYSTEM}/library.c ../src/base/${KW_SYSTEM}/thread.c)
set_target_properties(kernweld_command PROPERTIES OUTPUT_NAME kernweld)
target_link_libraries(kernweld_command PRIVATE kernweld kernweld_io PNG::PNG Threads::Threads
                      ${CMAKE_DL_LIBS} ${KW_LIBM})
target_include_directories(kernweld_command PRIVATE ${PROJECT_SOURCE_DIR}/src) # for base/ alone
if(MINGW)
  target_link_options(kernweld_command PRIVATE -municode)
endif()
if(TARGET kernweld_clc)
  target_sources(kernweld_command PRIVATE clc.c clc_json.c)
  target_compile_definitions(kernweld_command PRIVATE KW_WITH_CLC)
  target_link_libraries(kernweld_command PRIVATE kernweld_clc ${CJSON})
endif()

if(UNIX AND NOT CMAKE_CROSSCOMPILING)
  set(manual ${PROJECT_BINARY_DIR}/man/kernweld.1)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/man)
  add_custom_command(OUTPUT ${manual} COMMAND kernweld_command --manual > ${manual}
                     DEPENDS kernweld_command VERBATIM)
  add_custom_target(kernweld_manual ALL DEPENDS ${manual})
endif()
