# The other scripts here build the library again, and so wait for `scripts/test --all`.
if(CMAKE_BUILD_TYPE STREQUAL Release AND CPACK_GENERATOR AND TARGET weft_command)
  add_test(NAME Packages.Installed
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed.sh ${PROJECT_BINARY_DIR} "${CPACK_GENERATOR}")
  set_tests_properties(Packages.Installed PROPERTIES ENVIRONMENT CXX=${CMAKE_CXX_COMPILER} COST 100)
endif()
