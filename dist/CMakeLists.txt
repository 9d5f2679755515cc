weft_find_libraries_for_dist()
if(NOT MPI_CXX_FOUND)
  message(STATUS "weft::dist is left out, since it needs MPI")
  return()
endif()

weft_add_companion(dist)
target_link_libraries(weft_dist PRIVATE MPI::MPI_CXX)
# Its time goes to MPI and to copies.
target_compile_options(weft_dist PRIVATE $<${weft_builds_sooner}:-O1>)
