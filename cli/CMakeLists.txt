find_package(CLI11 REQUIRED)

add_executable(weft_command main.cc bench.cc inputs.cc inspect.cc run.cc verify.cc)
set_target_properties(weft_command PROPERTIES OUTPUT_NAME weft)
target_compile_options(weft_command PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(weft_command PRIVATE weft::weft CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
