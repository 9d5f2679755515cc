find_package(CLI11 REQUIRED)

add_library(bench_harness STATIC harness.cc machine.cc)
target_include_directories(bench_harness PUBLIC .)
target_link_libraries(bench_harness PUBLIC
  weft::weft CLI11::CLI11 Threads::Threads fmt::fmt hwy::hwy nlohmann_json::nlohmann_json)

foreach(name train matmul limits)
  add_executable(bench_${name} ${name}.cc)
  target_link_libraries(bench_${name} PRIVATE bench_harness)
endforeach()
