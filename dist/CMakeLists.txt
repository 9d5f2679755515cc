weft_find_libraries_for_dist()
if(NOT MPI_CXX_FOUND)
  message(STATUS "weft::dist is left out, since it needs MPI")
  return()
endif()

weft_add_companion(dist)
target_link_libraries(weft_dist PRIVATE MPI::MPI_CXX)
# Only the calls of MPI have a loop of their own.
list(FILTER sources EXCLUDE REGEX "/mpi_calls")
set_property(SOURCE ${sources} PROPERTY COMPILE_OPTIONS $<${weft_builds_sooner}:-O1>)
