find_package(GTest REQUIRED)
include(GoogleTest)

set(WEFT_TEST_FILES . CACHE STRING "A regular expression for the test files to build")

# MPI and Vulkan's drivers leak from modules that are unloaded before a sanitizer can name them.
set(weft_others_leak LSAN_OPTIONS=detect_leaks=0)

add_subdirectory(fuzz)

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
    WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}" WEFT_SHARED_DIR="${PROJECT_SOURCE_DIR}/../shared"
    WEFT_CROSS_COMPILED=$<BOOL:${CMAKE_CROSSCOMPILING}>)
  if(EMSCRIPTEN)
    # Its standard library counts std::jthread as experimental.
    target_compile_options(weft_test_support PUBLIC -fexperimental-library)
    target_link_libraries(weft_test_support PUBLIC weft_under_node)
  endif()

  target_compile_options(weft_test_support PRIVATE ${unoptimized})
  # This one loops over every element.
  set_source_files_properties(support/checks.cc PROPERTIES COMPILE_OPTIONS -O1)

  # An emulator translates the program again at each start, so tests share a few processes.
  function(weft_add_shards name)
    set(shards 8)
    foreach(shard RANGE 1 ${shards})
      math(EXPR index "${shard} - 1")
      add_test(NAME ${name}.Shard${shard} COMMAND ${name})
      set_property(TEST ${name}.Shard${shard} PROPERTY ENVIRONMENT
        GTEST_TOTAL_SHARDS=${shards} GTEST_SHARD_INDEX=${index})
    endforeach()
  endfunction()

  function(weft_add_tests name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE weft_test_support)
    target_compile_options(${name} PRIVATE ${unoptimized})
    if(CMAKE_CROSSCOMPILING)
      weft_add_shards(${name})
    else()
      gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
    endif()
  endfunction()

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cc)
  list(FILTER sources EXCLUDE REGEX "/tests/(dist|heap)/")
  if(NOT WEFT_GPU)
    list(FILTER sources EXCLUDE REGEX "/backends/gpu/")
  endif()
  if(NOT TARGET weft_command)
    list(FILTER sources EXCLUDE REGEX "/tests/cli/")
  endif()
  if(NOT WEFT_ONNX)
    list(FILTER sources EXCLUDE REGEX "/tests/onnx/")
  endif()
  if(NOT TARGET weft_models)
    list(FILTER sources EXCLUDE REGEX "/tests/models/")
  endif()
  if(BUILD_SHARED_LIBS)
    # These look inside the library.
    list(FILTER sources EXCLUDE REGEX "/tests/onnx/|/without_gpu_test")
  endif()
  list(FILTER sources INCLUDE REGEX "${WEFT_TEST_FILES}")
  weft_add_tests(weft_tests ${sources})
  target_link_libraries(weft_tests PRIVATE weft_readers $<TARGET_NAME_IF_EXISTS:weft_models>)
  target_precompile_headers(weft_tests PRIVATE <gmock/gmock.h> <weft/weft.h>)
  # Only these look inside the library.
  file(GLOB onnx_tests CONFIGURE_DEPENDS onnx/*_test.cc)
  set_source_files_properties(${onnx_tests} PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/src)
  set_source_files_properties(backends/gpu/without_gpu_test.cc PROPERTIES
    INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/src
    COMPILE_DEFINITIONS $<$<BOOL:${WEFT_CUDA_INCLUDE_DIR}>:WEFT_HAS_CUDA>)
  if(TARGET weft_command)
    add_dependencies(weft_tests weft_command)
    file(GLOB command_tests CONFIGURE_DEPENDS cli/*_test.cc)
    set_source_files_properties(${command_tests} PROPERTIES
      COMPILE_DEFINITIONS WEFT_COMMAND="$<TARGET_FILE:weft_command>")
  endif()

  file(GLOB heap_tests CONFIGURE_DEPENDS heap/*.cc)
  if(NOT WEFT_ONNX)
    list(FILTER heap_tests EXCLUDE REGEX "/onnx_[a-z_]*.cc$")
  endif()
  weft_add_tests(weft_heap_tests ${heap_tests})
endblock()

# Whatever takes a device runs again on Vulkan, which in CI is Mesa's software driver.
if(TARGET weft_glslang)
  set(on_vulkan ${weft_others_leak} WEFT_VULKAN_VALIDATION=1 WEFT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernels)
  # Most of the time goes to that driver's compiler.
  set(unoptimized_kernels GALLIVM_PERF=nopt)
  set(shards 8)
  foreach(shard RANGE 1 ${shards})
    math(EXPR index "${shard} - 1")
    add_test(NAME Vulkan.Shard${shard}
      COMMAND weft_tests --gtest_brief=1 --gtest_filter=*vulkan*:Parity*:RandomGraphsInParts*)
    set_property(TEST Vulkan.Shard${shard} PROPERTY ENVIRONMENT ${on_vulkan} ${unoptimized_kernels}
      WEFT_TEST_DEVICES=vulkan:0 GTEST_TOTAL_SHARDS=${shards} GTEST_SHARD_INDEX=${index})
    # The long tests start first, so that none is left running alone at the end.
    set_property(TEST Vulkan.Shard${shard} PROPERTY COST 100)
    # Each takes nearly two minutes, so a usual run has time for only a sample.
    if(shard GREATER 3)
      set_property(TEST Vulkan.Shard${shard} PROPERTY LABELS slow)
    endif()
  endforeach()
  function(weft_add_vulkan_training name)
    add_test(NAME Vulkan.${name}
      COMMAND python3 -B ${PROJECT_SOURCE_DIR}/bench/race_gpu.py --devices=cpu,vulkan:0 --peers=none
        --untimed --deadline=1800 ${ARGN})
    set_property(TEST Vulkan.${name} PROPERTY ENVIRONMENT ${on_vulkan}
      WEFT_PROGRAMS=$<TARGET_FILE_DIR:bench_train>)
    set_property(TEST Vulkan.${name} PROPERTY COST 200)
  endfunction()
  if(TARGET bench_train)
    weft_add_vulkan_training(TrainingFollowsTheCpu lenet5-b100 mlp-b128)
    weft_add_vulkan_training(LargerTrainingFollowsTheCpu tower8x64-b64 gpt4x128-b16)
    set_property(TEST Vulkan.LargerTrainingFollowsTheCpu PROPERTY LABELS slow)
  endif()
endif()

# These test the documentation and the compiler's messages, which no platform changes.
if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(docs)
  add_subdirectory(misuse)
endif()
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/examples/CMakeLists.txt)
  add_subdirectory(examples)
endif()
if(TARGET weft_dist)
  add_subdirectory(dist)
endif()
add_subdirectory(packages)
