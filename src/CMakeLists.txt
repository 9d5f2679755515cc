file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/backends/gpu/")
if(NOT WEFT_ONNX)
  list(FILTER sources EXCLUDE REGEX "/src/onnx/")
endif()
add_library(weft ${sources})
add_library(weft::weft ALIAS weft)

# Plug-ins and Python modules link the static library too.
set_target_properties(weft PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(weft PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
target_compile_features(weft PUBLIC cxx_std_20)
target_include_directories(weft PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE .)
target_link_libraries(weft PRIVATE
  ${CMAKE_DL_LIBS} Threads::Threads fmt::fmt hwy::hwy nlohmann_json::nlohmann_json ZLIB::ZLIB
  PkgConfig::stb PkgConfig::zip)
target_include_directories(weft SYSTEM PRIVATE ${WEFT_PROTOZERO_INCLUDE_DIR})
# Kernels are built for AVX2, AVX-512 and the platform's baseline only.
target_compile_definitions(weft PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
# A multiply and an add fuse only where a kernel asks for it, whatever the compiler's default.
target_compile_options(weft PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math)
# Requests to vectorise or unroll a loop are hints, which Clang would report wherever it declines.
target_compile_options(weft PRIVATE $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>)
# Only kernels repay the time that full optimization takes.
if(CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(outside_kernels ${sources})
  list(FILTER outside_kernels EXCLUDE REGEX "/backends/cpu/|/core/element")
  set_source_files_properties(${outside_kernels} PROPERTIES COMPILE_OPTIONS -O2)
  # Importers are many, and run only while a model is traced.
  list(FILTER outside_kernels INCLUDE REGEX "/src/onnx/(operators/|export)")
  set_source_files_properties(${outside_kernels} PROPERTIES COMPILE_OPTIONS -O1)
endif()
# Nearly every file needs these, and reading them takes a second.
target_precompile_headers(weft PRIVATE
  <algorithm> <map> <mutex> <numeric> <ranges> <thread> <unordered_set> <weft/grad.h> <weft/ops.h>
  core/error.h ir/function.h)

add_subdirectory(backends/gpu)
