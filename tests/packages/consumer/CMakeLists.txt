# A stranger's project. test_install.py copies it out of the tree.
cmake_minimum_required(VERSION 3.18)
project(consumer LANGUAGES C)

find_package(kernweld 0.1 REQUIRED COMPONENTS io)
add_executable(search search.c)
target_link_libraries(search PRIVATE kernweld::io)

find_package(kernweld QUIET COMPONENTS absent)
if(kernweld_FOUND)
  message(FATAL_ERROR "A component that does not exist was found")
endif()
