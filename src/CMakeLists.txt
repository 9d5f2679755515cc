file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(weft ${sources})
add_library(weft::weft ALIAS weft)

target_compile_features(weft PUBLIC cxx_std_20)
target_include_directories(weft PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE .)
target_link_libraries(weft PRIVATE
  Threads::Threads fmt::fmt hwy::hwy nlohmann_json::nlohmann_json ZLIB::ZLIB PkgConfig::stb)
# A multiply and an add fuse only where a kernel asks for it, whatever the compiler's default.
target_compile_options(weft PRIVATE -ffp-contract=off -fno-math-errno)
