# What weft links. The package of the static library finds the same for its user.
# `mode` is REQUIRED or QUIET.
macro(weft_find_linked_libraries mode)
  foreach(weft_package Threads fmt hwy ZLIB PkgConfig)
    find_package(${weft_package} ${mode})
  endforeach()
  if(PKG_CONFIG_FOUND)
    # libzip's own CMake file is broken on Debian.
    pkg_check_modules(weft_zip ${mode} IMPORTED_TARGET libzip)
    pkg_check_modules(weft_stb QUIET IMPORTED_TARGET stb)
  endif()
endmacro()

# What weft::models links besides. Without them, the rest of weft still serves.
macro(weft_find_libraries_for_models)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(weft_text QUIET IMPORTED_TARGET libpcre2-8 libutf8proc)
  endif()
endmacro()

# Likewise for weft::dist, which uses only MPI's C functions.
macro(weft_find_libraries_for_dist)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
endmacro()
