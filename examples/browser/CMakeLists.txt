# The page, in build/wasm/browser. Its weights and samples are made here, under Node.
set(site ${PROJECT_BINARY_DIR}/browser)

add_executable(samples samples.cc)
target_link_libraries(samples PRIVATE weft::weft)
foreach(program lenet samples)
  target_link_libraries(${program} PRIVATE weft_under_node)
endforeach()

set(weights ${CMAKE_CURRENT_BINARY_DIR}/lenet.safetensors)
add_custom_command(OUTPUT ${weights} DEPENDS lenet USES_TERMINAL
  COMMAND lenet --epochs 3 --out ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(OUTPUT ${site}/samples/0.png DEPENDS samples COMMAND samples ${site}/samples)

add_executable(classifier classifier.cc ${weights} ${site}/samples/0.png)
target_link_libraries(classifier PRIVATE weft::weft embind)
target_link_options(classifier PRIVATE -Os -sENVIRONMENT=web -sEXPORT_ES6
  --embed-file=${weights}@lenet.safetensors)
set_target_properties(classifier PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${site} LINK_DEPENDS ${weights})

foreach(file index.html page.js picture.js style.css)
  configure_file(${file} ${site}/${file} COPYONLY)
endforeach()
