printf '#include "hmlp.h"\nint main() { return hmlp_get_mpi_rank(); }\n' >program.cpp
