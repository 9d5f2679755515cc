# Options are set on single files, so that turning WEFT_GPU on or off rebuilds nothing else.
function(weft_compile_with options)
  set_property(SOURCE ${ARGN} TARGET_DIRECTORY weft APPEND PROPERTY COMPILE_OPTIONS ${options})
endfunction()

function(weft_add_system_headers folders)
  list(REMOVE_ITEM folders ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
  list(TRANSFORM folders PREPEND -isystem)
  weft_compile_with("${folders}" ${ARGN})
endfunction()

function(weft_add_gpu_sources)
  target_sources(weft PRIVATE ${ARGN})
  weft_compile_with($<${weft_builds_sooner}:-O2> ${ARGN})
endfunction()

if(NOT WEFT_GPU)
  weft_add_gpu_sources(left_out.cc)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cc codegen/*.cc)
list(FILTER sources EXCLUDE REGEX "/left_out\\.cc$")
weft_add_gpu_sources(${sources})
add_subdirectory(cuda)
add_subdirectory(vulkan)
