# The case table and its seeded inputs, free of GoogleTest so that the benchmarks can use them.
file(GLOB topics CONFIGURE_DEPENDS *.cc)
add_library(weft_cases STATIC ${topics}
  ../support/case_table.cc ../support/cases.cc ../support/inputs.cc ../support/trial.cc)
target_include_directories(weft_cases PUBLIC ..)
target_link_libraries(weft_cases PUBLIC weft fmt::fmt)
# Not -O0: the linker would take unoptimized copies of the standard templates from here, and the
# library under measurement would run those.
target_compile_options(weft_cases PRIVATE $<$<CONFIG:Release>:-O1>)
