weft_find_libraries_for_models()
if(NOT weft_text_FOUND)
  message(STATUS "weft::models is left out, since it needs PCRE2 and utf8proc")
  return()
endif()

weft_add_companion(models)
target_link_libraries(weft_models PRIVATE
  PkgConfig::weft_text $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_precompile_headers(weft_models PRIVATE <algorithm> <fmt/core.h> <weft/ops.h>)

# The networks run only while they are traced. Only the tokenizer has loops of its own. It
# shares its JSON parser with config.cc, and the linker may keep either copy.
set_property(SOURCE ${sources} PROPERTY COMPILE_OPTIONS $<${weft_builds_sooner}:-O2>)
list(FILTER sources EXCLUDE REGEX "/src/(tokenizer/|config)")
set_property(SOURCE ${sources} PROPERTY COMPILE_OPTIONS $<${weft_builds_sooner}:-O1>)
