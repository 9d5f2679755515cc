# The tests are part of weft_tests, and run the examples' programs.
set(tests lenet_test.cc training_test.cc TARGET_DIRECTORY weft_tests)
if(TARGET training_examples)
  add_dependencies(weft_tests lenet training_examples)
  set_property(SOURCE ${tests} PROPERTY COMPILE_DEFINITIONS
    WEFT_EXAMPLES_DIR="$<TARGET_FILE_DIR:lenet>" WEFT_HAS_ONNX=$<BOOL:${WEFT_ONNX}>)
else()
  set_property(SOURCE ${tests} PROPERTY HEADER_FILE_ONLY ON)
endif()
