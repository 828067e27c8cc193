add_library(swoscope INTERFACE)
target_include_directories(swoscope INTERFACE ${CMAKE_CURRENT_LIST_DIR})
