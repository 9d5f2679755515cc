find_package(CLI11 REQUIRED)

add_executable(lenet lenet.cc gallery.cc)
target_link_libraries(lenet PRIVATE weft::weft CLI11::CLI11 fmt::fmt PkgConfig::stb)

if(WEFT_ONNX)
  add_executable(classify classify.cc)
  target_link_libraries(classify PRIVATE weft::weft)
endif()
