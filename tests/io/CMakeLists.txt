foreach(subject csv decimal binary output)
  kw_add_test(io/${subject} kernweld_io)
endforeach()
