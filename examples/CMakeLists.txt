find_package(CLI11 REQUIRED)

add_executable(lenet lenet.cc gallery.cc)
target_link_libraries(lenet PRIVATE weft::weft CLI11::CLI11 fmt::fmt PkgConfig::stb)
