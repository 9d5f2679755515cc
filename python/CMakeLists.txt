# Puts the package together in this build folder, from where it is tested and installed.

set(from_setup ${PROJECT_SOURCE_DIR}/build/python/bin/python)
if(NOT Python_EXECUTABLE AND EXISTS ${from_setup})
  set(Python_EXECUTABLE ${from_setup})
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)
set(package ${CMAKE_CURRENT_BINARY_DIR}/weft)

file(GLOB bindings CONFIGURE_DEPENDS bindings/*.cc)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOMINSIZE ${bindings})
target_link_libraries(_core PRIVATE weft_commands Python::NumPy)
target_precompile_headers(_core PRIVATE bindings/keywords.h)
target_compile_definitions(_core PRIVATE WEFT_PYTHON_VERSION="${PROJECT_VERSION}")
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
endif()
# Bindings only pass calls on, so more optimization would cost more than it saves.
target_compile_options(_core PRIVATE $<$<CONFIG:Release>:-O1>)
# GCC 12 loses track of whether the optional in a caster has been filled.
target_compile_options(_core PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
set_target_properties(nanobind-static PROPERTIES
  COMPILE_WARNING_AS_ERROR OFF UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(nanobind-static PRIVATE -w $<$<CONFIG:Release>:-O1>)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  weft/*.py weft/py.typed)
foreach(source IN LISTS sources)
  configure_file(${source} ${source} COPYONLY)
endforeach()
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)

nanobind_add_stub(weft_python MODULE weft._core RECURSIVE
  PYTHON_PATH ${CMAKE_CURRENT_BINARY_DIR} OUTPUT_PATH ${package} OUTPUT ${package}/_core/__init__.pyi
  DEPENDS _core ${sources})

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION weft COMPONENT python)
  install(DIRECTORY ${package}/_core DESTINATION weft COMPONENT python)
  if(TARGET weft_glslang)
    install(TARGETS weft_glslang LIBRARY DESTINATION weft COMPONENT python)
  endif()
endif()

if(WEFT_BUILD_TESTS)
  add_test(NAME Python
    COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/../tests/python)
  set_tests_properties(Python PROPERTIES ENVIRONMENT PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR})
endif()
