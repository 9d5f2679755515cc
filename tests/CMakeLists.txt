find_package(GTest REQUIRED)
include(GoogleTest)

block()
  # Test programs stay out of bin/. They spend their time inside the library, so optimizing them
  # would cost more than it saves.
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  set(unoptimized -O0)

  file(GLOB graph_makers CONFIGURE_DEPENDS support/random_graph/*.cc)
  add_library(weft_test_support STATIC
    support/checks.cc support/devices.cc support/random_graph.cc ${graph_makers})
  target_link_libraries(weft_test_support PUBLIC
    weft_cases GTest::gmock GTest::gtest_main hwy::hwy Threads::Threads ZLIB::ZLIB
    nlohmann_json::nlohmann_json)
  target_compile_definitions(weft_test_support PUBLIC
    WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}" WEFT_SHARED_DIR="${PROJECT_SOURCE_DIR}/../shared")

  target_compile_options(weft_test_support PRIVATE ${unoptimized})
  # This one loops over every element.
  set_source_files_properties(support/checks.cc PROPERTIES COMPILE_OPTIONS -O1)

  function(weft_add_tests name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE weft_test_support)
    target_compile_options(${name} PRIVATE ${unoptimized})
    gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
  endfunction()

  # Counting allocations replaces operator new, which takes a program of its own.
  set(allocation_test ${CMAKE_CURRENT_SOURCE_DIR}/runtime/allocation_test.cc)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cc)
  list(REMOVE_ITEM sources ${allocation_test})
  weft_add_tests(weft_tests ${sources})
  target_precompile_headers(weft_tests PRIVATE <gmock/gmock.h> <weft/weft.h>)
  weft_add_tests(weft_allocation_tests ${allocation_test})
endblock()

add_subdirectory(docs)
add_subdirectory(misuse)
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/examples/CMakeLists.txt)
  add_subdirectory(examples)
endif()
