# A program that links this sees the real files and environment when Node runs it. Optimizing the
# whole program any further would take minutes.
add_library(weft_under_node INTERFACE)
target_link_options(weft_under_node INTERFACE -O1 -sNODERAWFS -sEXIT_RUNTIME
  --pre-js=${CMAKE_CURRENT_LIST_DIR}/node_environment.js)
