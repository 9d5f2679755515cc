# A user's project. It takes weft from WEFT_GIT_URL if that is set, else from an installation.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES C CXX)

if(WEFT_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(weft GIT_REPOSITORY ${WEFT_GIT_URL} GIT_TAG ${WEFT_GIT_TAG})
  set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
  FetchContent_MakeAvailable(weft)
  unset(CMAKE_COMPILE_WARNING_AS_ERROR)
else()
  find_package(weft 0.1 REQUIRED OPTIONAL_COMPONENTS dist)
endif()

# This one asks for no options, so any that it is compiled with have come from weft.
add_executable(train train.cc)
target_link_libraries(train PRIVATE weft::weft)
# In a cross build, this goes through the emulator.
add_custom_target(run_train COMMAND train)

add_subdirectory(c)

foreach(name models dist)
  if(TARGET weft::${name})
    add_executable(use_${name} use_${name}.cc)
    target_link_libraries(use_${name} PRIVATE weft::${name})
  endif()
endforeach()

add_library(plugin MODULE plugin.cc)
target_compile_options(plugin PRIVATE -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(plugin PRIVATE weft::weft)
target_link_options(plugin PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/plugin.map)

find_package(Threads REQUIRED)
add_executable(host host.c)
target_link_libraries(host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
