find_package(benchmark REQUIRED)

add_executable(eviction eviction.cpp)
target_link_libraries(eviction PRIVATE herdless_config)
add_executable(lookups lookups.cpp misses.cpp connections.cpp ${PROJECT_SOURCE_DIR}/server/app/allocation.cpp)
target_link_libraries(lookups PRIVATE herdless_config benchmark::benchmark_main)
