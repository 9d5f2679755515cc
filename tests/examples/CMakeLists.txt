# The test is part of weft_tests, and runs the example's program.
if(TARGET lenet)
  add_dependencies(weft_tests lenet)
  set(property COMPILE_DEFINITIONS WEFT_LENET_PROGRAM="$<TARGET_FILE:lenet>")
else()
  set(property HEADER_FILE_ONLY ON)
endif()
set_source_files_properties(lenet_test.cc TARGET_DIRECTORY weft_tests PROPERTIES ${property})
