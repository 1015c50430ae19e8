add_executable(bench_floor floor.cpp)
add_executable(bench_load connection.cpp load.cpp)
target_link_libraries(bench_load PRIVATE OpenSSL::SSL)
