# Programs that pytest runs under Wine. The other C tests need cmocka, and POSIX.
add_executable(windows_guest guest.c)
target_link_libraries(windows_guest PRIVATE kernweld)
