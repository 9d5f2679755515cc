weft_find_libraries_for_models()
if(NOT weft_text_FOUND)
  message(STATUS "weft::models is left out, since it needs PCRE2 and utf8proc")
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cc)
add_library(weft_models ${sources})
add_library(weft::models ALIAS weft_models)
set_target_properties(weft_models PROPERTIES EXPORT_NAME models POSITION_INDEPENDENT_CODE ON)

target_include_directories(weft_models PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  PRIVATE src)
target_link_libraries(weft_models PUBLIC weft
  PRIVATE fmt::fmt PkgConfig::weft_text $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_compile_options(weft_models PRIVATE -fno-fast-math $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
target_precompile_headers(weft_models PRIVATE <algorithm> <fmt/core.h> <weft/ops.h>)

# The networks run only while they are traced. Only the tokenizer has loops of its own.
set_property(SOURCE ${sources} PROPERTY COMPILE_OPTIONS $<${weft_builds_sooner}:-O2>)
list(FILTER sources EXCLUDE REGEX "/src/tokenizer/")
set_property(SOURCE ${sources} PROPERTY COMPILE_OPTIONS $<${weft_builds_sooner}:-O1>)

# Like the core, the static library exports nothing and the shared one only weft's names.
if(NOT BUILD_SHARED_LIBS)
  set_target_properties(weft_models PROPERTIES CXX_VISIBILITY_PRESET hidden)
  return()
endif()
foreach(property VERSION SOVERSION LINK_OPTIONS)
  get_property(value TARGET weft PROPERTY ${property})
  set_property(TARGET weft_models PROPERTY ${property} ${value})
endforeach()
