# Mistakes that only a static_assert inside a template catches. Each must fail with its advice.
function(weft_must_not_compile mistake advice)
  add_test(NAME MustNotCompile.${mistake}
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -I${PROJECT_SOURCE_DIR}/include
      -D${mistake} ${CMAKE_CURRENT_SOURCE_DIR}/mistakes.cc)
  set_tests_properties(MustNotCompile.${mistake} PROPERTIES
    PASS_REGULAR_EXPRESSION "error: static.assert[^\n]*weft: [^\n]*${advice}")
endfunction()

weft_must_not_compile(FLOAT_PARAMETER "receives a number as a Tensor")
weft_must_not_compile(MODULE_AS_ARGUMENT "capture a module by reference")
weft_must_not_compile(NUMBER_INSIDE_TUPLE "an argument of its own")
weft_must_not_compile(MODULE_WITHOUT_FIELDS "a struct with WEFT_FIELDS")
weft_must_not_compile(WRONG_ARGUMENT_COUNT "does not match the signature")

# With no mistake chosen the file must compile, or the failures above would prove nothing.
add_library(weft_no_mistakes OBJECT mistakes.cc)
target_link_libraries(weft_no_mistakes PRIVATE weft)
target_compile_options(weft_no_mistakes PRIVATE -O0)
