# Every ```cpp and ```c block in the documentation is a whole program. Each is built, and then run
# in a folder of its own, unless the line before it is <!-- compile only -->.

enable_language(C)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

function(weft_add_snippet name language code should_run)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}.files)
  # Going through a draft leaves an unchanged program's time stamp alone.
  file(WRITE ${folder}/draft "${code}")
  file(COPY_FILE ${folder}/draft ${folder}/main.${language} ONLY_IF_DIFFERENT)
  add_executable(${name} ${folder}/main.${language})
  target_link_libraries(${name} PRIVATE weft)
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  if(should_run)
    add_test(NAME Docs.${name} COMMAND ${name} WORKING_DIRECTORY ${folder})
  endif()
endfunction()

# Code is full of semicolons, so this walks the text instead of making a CMake list of it.
function(weft_add_snippets page)
  get_filename_component(title ${page} NAME_WE)
  file(READ ${page} rest)
  set(count 0)
  while(rest MATCHES "(<!-- compile only -->\n+)?```(cpp|c)\n(.*)")
    string(COMPARE EQUAL "${CMAKE_MATCH_1}" "" should_run)
    set(language ${CMAKE_MATCH_2})
    set(rest "${CMAKE_MATCH_3}")
    string(FIND "${rest}" "```" length)
    string(SUBSTRING "${rest}" 0 ${length} code)
    math(EXPR count "${count} + 1")
    weft_add_snippet(${title}_snippet_${count} ${language} "${code}" ${should_run})
  endwhile()
endfunction()

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page IN LISTS pages)
  weft_add_snippets(${page})
endforeach()
