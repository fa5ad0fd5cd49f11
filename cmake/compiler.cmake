# What differs between compilers and systems. KW_SYSTEM names the sources that call the system.

if(MSVC)
  # Exactness rests on /fp:precise: only a written fma may fuse.
  add_compile_options(/W3 /utf-8 /fp:precise $<$<COMPILE_LANGUAGE:C>:/experimental:c11atomics>)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS _CRT_NONSTDC_NO_WARNINGS)
  set(KW_LIBM "")
else()
  # Exactness rests on -ffp-contract=off: only a written fma may fuse.
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wvla -ffp-contract=off -fno-math-errno
                      "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")
  add_compile_definitions(_GNU_SOURCE) # which also gives mingw-w64 a standard printf
  set(KW_LIBM m)
endif()
if(KW_WERROR)
  add_compile_options($<IF:$<BOOL:${MSVC}>,/WX,-Werror>)
endif()

if(WIN32)
  set(KW_SYSTEM windows)
  add_compile_definitions(_WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN NOMINMAX)
  set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  set(CMAKE_SHARED_LIBRARY_PREFIX "")
else()
  set(KW_SYSTEM posix)
endif()
if(MINGW)
  # So that nothing needs a DLL that Windows lacks.
  add_link_options(-static-libgcc)
  set(ZLIB_USE_STATIC_LIBS ON)
  if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    # GCC spills AVX registers with aligned moves, but aligns a Windows stack to 16 bytes only.
    add_compile_options(-Wa,-muse-unaligned-vector-move)
  endif()
endif()
