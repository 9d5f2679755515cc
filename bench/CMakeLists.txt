find_package(CLI11 REQUIRED)

add_library(bench_harness STATIC harness.cc machine.cc)
target_include_directories(bench_harness PUBLIC .)
target_link_libraries(bench_harness PUBLIC
  weft::weft CLI11::CLI11 Threads::Threads fmt::fmt hwy::hwy nlohmann_json::nlohmann_json)

foreach(name train matmul limits)
  add_executable(bench_${name} ${name}.cc)
  target_link_libraries(bench_${name} PRIVATE bench_harness)
endforeach()
target_sources(bench_train PRIVATE job.cc networks.cc workloads.cc)

# It spends its time inside the library, so optimizing it would cost more than it saves.
add_executable(export_training export_training.cc)
target_link_libraries(export_training PRIVATE bench_harness)
target_compile_options(export_training PRIVATE -O0)

if(TARGET weft_models)
  add_executable(bench_generate generate.cc)
  add_executable(bench_tokenize tokenize.cc)
  add_executable(export_models export_models.cc)
  target_link_libraries(bench_generate PRIVATE bench_harness weft::models)
  target_link_libraries(bench_tokenize PRIVATE bench_harness weft::models)
  target_link_libraries(export_models PRIVATE weft::models)
  set_property(TARGET bench_generate bench_tokenize export_models APPEND PROPERTY COMPILE_OPTIONS -O0)
endif()

# These two run the case table.
add_library(bench_trials STATIC trials.cc)
target_link_libraries(bench_trials PUBLIC bench_harness weft_cases)
add_executable(bench_ops ops.cc)
target_link_libraries(bench_ops PRIVATE bench_trials)
add_executable(export_cases export_cases.cc)
target_link_libraries(export_cases PRIVATE bench_trials)
if(WEFT_ONNX)
  add_executable(bench_serve serve.cc)
  target_link_libraries(bench_serve PRIVATE bench_harness)
  add_executable(export_onnx export_onnx.cc)
  target_link_libraries(export_onnx PRIVATE bench_trials)
  target_compile_options(export_onnx PRIVATE -O0)
endif()
