# `cpack` makes a tarball, and a .deb where Debian's tools are installed.
set(CPACK_GENERATOR TGZ)
find_program(WEFT_DPKG_SHLIBDEPS dpkg-shlibdeps)
if(WEFT_DPKG_SHLIBDEPS AND NOT CMAKE_CROSSCOMPILING)
  list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_PACKAGE_NAME weft)
set(CPACK_PACKAGE_VERSION ${PROJECT_VERSION})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY ${PROJECT_DESCRIPTION})
set(CPACK_PACKAGE_CONTACT "The weft authors")
set(CPACK_PACKAGE_DESCRIPTION
  "The weft library, its C++ and C headers, and the weft command for ONNX models.")
set(CPACK_PACKAGE_FILE_NAME weft-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR "")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(NOT BUILD_SHARED_LIBS)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "libfmt-dev, libhwy-dev, libstb-dev, libzip-dev, pkg-config, zlib1g-dev")
  if(TARGET weft_models)
    string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libpcre2-dev, libutf8proc-dev")
  endif()
endif()
if(TARGET weft_glslang)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS libvulkan1)
endif()

include(CPack)
