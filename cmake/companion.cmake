# Adds weft::NAME, a library on top of weft, from this folder's include/ and src/.
function(weft_add_companion name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cc)
  set(sources ${sources} PARENT_SCOPE)
  set(target weft_${name})
  add_library(${target} ${sources})
  add_library(weft::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON)

  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    PRIVATE src)
  target_link_libraries(${target} PUBLIC weft PRIVATE fmt::fmt)
  target_compile_options(${target} PRIVATE -fno-fast-math $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)

  # Like the core, the static library exports nothing and the shared one only weft's names.
  if(NOT BUILD_SHARED_LIBS)
    set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden)
    return()
  endif()
  foreach(property VERSION SOVERSION LINK_OPTIONS)
    get_property(value TARGET weft PROPERTY ${property})
    set_property(TARGET ${target} PROPERTY ${property} ${value})
  endforeach()
endfunction()
