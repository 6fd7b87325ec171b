pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)
find_package(Threads REQUIRED)
find_path(DYGRAPHS_DIR dygraph.min.js PATHS /usr/share/javascript/dygraphs NO_CMAKE_FIND_ROOT_PATH)
if(NOT DYGRAPHS_DIR)
  message(FATAL_ERROR "dygraph.min.js was not found: install libjs-dygraphs, or set DYGRAPHS_DIR")
endif()

file(GLOB page CONFIGURE_DEPENDS page/*.html page/*.css page/*.js page/*.svg)
list(APPEND page ${DYGRAPHS_DIR}/dygraph.min.js ${DYGRAPHS_DIR}/dygraph.min.css)
add_custom_command(
  OUTPUT assets.c
  COMMAND ${CMAKE_COMMAND} "-DFILES=${page}" -DOUTPUT=assets.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${page} embed.cmake
  VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(iolens-web ${sources} ${CMAKE_CURRENT_BINARY_DIR}/assets.c
               ../export/exposition.c ../export/inventory.c
               ../export/scrape.c)
target_link_libraries(iolens-web PRIVATE clientlib PkgConfig::MICROHTTPD Threads::Threads)
install(TARGETS iolens-web DESTINATION ${CMAKE_INSTALL_BINDIR})
