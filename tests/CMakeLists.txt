find_package(GTest REQUIRED)

# Optimising the tests would cost far more build time than it saves.
add_compile_options(-O0)
add_compile_definitions(HERDLESS_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC herdless_app GTest::gmock)

if(HERDLESS_SANITIZE MATCHES fuzzer)
  file(GLOB sources CONFIGURE_DEPENDS fuzz/*.cpp)
  list(FILTER sources EXCLUDE REGEX "_test\\.cpp$")
  add_executable(fuzzer ${sources})
  target_compile_options(fuzzer PRIVATE -O1)
  target_link_libraries(fuzzer PRIVATE test_support -fsanitize=fuzzer)
  return()
endif()

# This one looks for a fault of the optimiser.
set_source_files_properties(net/task_test.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_UNITY_BUILD_INCLUSION ON)

foreach(suite unit net proxy cli fleet fuzz)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "_main\\.cpp$")
  add_executable(${suite}_tests ${sources})
  target_link_libraries(${suite}_tests PRIVATE test_support GTest::gmock_main)
endforeach()
# scripts/test does not run the unit tests under ThreadSanitizer, so that build leaves them out.
if(HERDLESS_SANITIZE MATCHES thread)
  set_target_properties(unit_tests PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

set(without_clients "*Interleav*:*Stress*:Http2.*")
# The longest goes first and in parts, so that every core has work until the end.
foreach(part 0 1 2)
  add_test(NAME proxy_${part} COMMAND proxy_tests --gtest_brief=1)
  set_tests_properties(proxy_${part} PROPERTIES
    TIMEOUT 600 ENVIRONMENT "GTEST_TOTAL_SHARDS=3;GTEST_SHARD_INDEX=${part}")
  add_test(NAME proxy_http2_${part} COMMAND proxy_tests --gtest_brief=1 --gtest_filter=-${without_clients})
  set_tests_properties(proxy_http2_${part} PROPERTIES
    TIMEOUT 600 ENVIRONMENT "GTEST_TOTAL_SHARDS=3;GTEST_SHARD_INDEX=${part};HERDLESS_TEST_HTTP2=1")
endforeach()
foreach(part 0 1)
  add_test(NAME fleet_${part} COMMAND fleet_tests --gtest_brief=1)
  set_tests_properties(fleet_${part} PROPERTIES
    TIMEOUT 600 ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${part}")
endforeach()
foreach(suite unit cli net fuzz)
  add_test(NAME ${suite} COMMAND ${suite}_tests --gtest_brief=1)
  set_tests_properties(${suite} PROPERTIES TIMEOUT 600)
endforeach()


foreach(suite cli fleet)
  target_compile_definitions(${suite}_tests PRIVATE HERDLESS_BINARY="$<TARGET_FILE:herdless>")
  add_dependencies(${suite}_tests herdless)
endforeach()
