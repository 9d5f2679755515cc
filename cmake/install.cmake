# Installs the library, its headers, the command, and the files for find_package and pkg-config.
# None of them holds the prefix, so the installed tree can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
set(pkg_config_folder ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
set(own_folder $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)

install(TARGETS weft EXPORT weft INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/weft TYPE INCLUDE)
install(FILES LICENSE README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC PATTERN CMakeLists.txt EXCLUDE)
set_property(TARGET weft APPEND PROPERTY INSTALL_RPATH ${own_folder})

if(TARGET weft_command)
  install(TARGETS weft_command)
  file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET weft_command APPEND PROPERTY INSTALL_RPATH ${own_folder}/${to_libraries})
endif()

if(TARGET weft_glslang)
  install(TARGETS weft_glslang DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()

# The static library leaves it to its user to link other libraries, and to find the module.
set(pkg_config_libraries -lweft)
if(NOT BUILD_SHARED_LIBS)
  set(cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(FILTER cxx_runtime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")
  get_target_property(linked_targets weft LINK_LIBRARIES)
  list(FILTER linked_targets INCLUDE REGEX "^[A-Za-z]+::")
  set(libraries weft fmt hwy z zip ${weft_stb_LIBRARIES} ${CMAKE_DL_LIBS} pthread ${cxx_runtime})
  list(TRANSFORM libraries PREPEND -l)
  list(JOIN libraries " " pkg_config_libraries)
  if(TARGET weft_glslang)
    target_link_directories(weft INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_LIBDIR}>)
    string(APPEND pkg_config_libraries " -Wl,-rpath,\${libdir}")
  endif()
endif()

if(NOT BUILD_SHARED_LIBS)
  set(pkg_config_text_libraries " -lpcre2-8 -lutf8proc")
  set(pkg_config_mpi_libraries " -lmpi")
endif()
foreach(name models dist)
  if(NOT TARGET weft_${name})
    continue()
  endif()
  install(TARGETS weft_${name} EXPORT weft_${name})
  install(DIRECTORY ${name}/include/weft TYPE INCLUDE)
  set_property(TARGET weft_${name} APPEND PROPERTY INSTALL_RPATH ${own_folder})
  install(EXPORT weft_${name} NAMESPACE weft:: FILE weft-${name}-targets.cmake
    DESTINATION ${package_folder})
  configure_file(cmake/weft-${name}.pc.in package/weft-${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/package/weft-${name}.pc DESTINATION ${pkg_config_folder})
endforeach()

install(EXPORT weft NAMESPACE weft:: FILE weft-targets.cmake DESTINATION ${package_folder})
configure_file(cmake/weft-config.cmake.in package/weft-config.cmake @ONLY)
write_basic_package_version_file(package/weft-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/linked_libraries.cmake ${PROJECT_BINARY_DIR}/package/weft-config.cmake
  ${PROJECT_BINARY_DIR}/package/weft-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/weft.pc.in package/weft.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/weft.pc DESTINATION ${pkg_config_folder})
