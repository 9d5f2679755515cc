# The static library exports nothing, so that each plug-in that links it has a copy of its own.
# The shared one exports the public API.
set_target_properties(weft PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
# One unique symbol would keep a library from ever being unloaded.
target_compile_options(weft PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
if(NOT BUILD_SHARED_LIBS)
  return()
endif()

# Until 1.0, each minor version may change the ABI.
set_target_properties(weft PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(exports_header ${PROJECT_SOURCE_DIR}/src/core/exports.h)
if(CMAKE_DISABLE_PRECOMPILE_HEADERS)
  target_compile_options(weft PRIVATE "SHELL:-include \"${exports_header}\"")
else()
  target_precompile_headers(weft PRIVATE ${exports_header})
endif()

if(CMAKE_EXECUTABLE_FORMAT STREQUAL ELF)
  set(exports_map ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/exports.map.in ${exports_map} @ONLY)
  # Calls stay inside this copy, even if the process has loaded another.
  target_link_options(weft PRIVATE LINKER:--version-script=${exports_map},-Bsymbolic-functions)
  set_target_properties(weft PROPERTIES LINK_DEPENDS ${exports_map})
endif()
