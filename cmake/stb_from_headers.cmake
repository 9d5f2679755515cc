# Debian makes a library of stb. Elsewhere there are only headers, which a macro turns into sources.
find_path(WEFT_STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)
add_library(PkgConfig::weft_stb INTERFACE IMPORTED)
target_include_directories(PkgConfig::weft_stb INTERFACE ${WEFT_STB_INCLUDE_DIR})

set(stb_sources stb_image.h stb_image_write.h stb_image_resize.h)
if(NOT EXISTS ${WEFT_STB_INCLUDE_DIR}/stb_image_resize.h)
  list(TRANSFORM stb_sources REPLACE resize resize2)
endif()
list(TRANSFORM stb_sources PREPEND ${WEFT_STB_INCLUDE_DIR}/)
set_source_files_properties(${stb_sources} PROPERTIES LANGUAGE CXX)

add_library(weft_stb OBJECT ${stb_sources})
target_compile_definitions(weft_stb PRIVATE
  STB_IMAGE_IMPLEMENTATION STB_IMAGE_WRITE_IMPLEMENTATION STB_IMAGE_RESIZE_IMPLEMENTATION)
target_compile_options(weft_stb PRIVATE -w)
set_target_properties(weft_stb PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
