# This also stands alone, as a project that has no C++ compiler.
cmake_minimum_required(VERSION 3.25)
project(user_in_c LANGUAGES C)

if(PROJECT_IS_TOP_LEVEL)
  find_package(weft 0.1 REQUIRED)
endif()

add_executable(run_model run_model.c)
target_compile_options(run_model PRIVATE -std=c99 -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(run_model PRIVATE weft::weft)
