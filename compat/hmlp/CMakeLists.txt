find_package(Threads REQUIRED)

# It links neither MPI nor CUDA: what needs those is in its headers.
add_library(hmlp SHARED
  batches.cpp call.cpp conv.cpp knn.cpp products.cpp reference.cpp runtime.cpp sums.cpp)
target_include_directories(hmlp PUBLIC include)
target_link_libraries(hmlp PRIVATE kernweld Threads::Threads)
