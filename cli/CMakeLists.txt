find_package(PNG 1.6.22 REQUIRED)
find_package(Threads REQUIRED)

add_executable(kernweld_command
  canvas.c chart.c kmeans.c kmeans_plot.c selftest_kmeans.c
  arguments.c devices.c input.c knn.c main.c neighbours.c output.c progress.c report.c samples.c
  bindings.c formulas.c selftest_formulas.c
  selftest.c)
set_target_properties(kernweld_command PROPERTIES OUTPUT_NAME kernweld)
target_link_libraries(kernweld_command PRIVATE kernweld kernweld_io PNG::PNG Threads::Threads m)
