find_package(CLI11 REQUIRED)

# The Python module holds the command too.
add_library(weft_commands OBJECT main.cc bench.cc inputs.cc inspect.cc quantize.cc run.cc verify.cc)
set_target_properties(weft_commands PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(weft_commands PRIVATE $<$<CONFIG:Release>:-O1>)
target_include_directories(weft_commands INTERFACE .)
target_link_libraries(weft_commands
  PUBLIC weft::weft PRIVATE CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)

add_executable(weft_command program.cc)
set_target_properties(weft_command PROPERTIES OUTPUT_NAME weft)
target_link_libraries(weft_command PRIVATE weft_commands)
