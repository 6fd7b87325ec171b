file(GLOB sources CONFIGURE_DEPENDS lib/*.c)
add_library(clientlib STATIC ${sources})
target_link_libraries(clientlib PUBLIC proto)

# libc and cJSON only, so that it starts at once.
file(GLOB sources CONFIGURE_DEPENDS cli/*.c export/*.c)
add_executable(iolens ${sources})
target_link_libraries(iolens PRIVATE clientlib)
install(TARGETS iolens DESTINATION ${CMAKE_INSTALL_BINDIR})
set(IOLENS_NETDATA_PLUGIN_DIR lib/netdata/plugins.d CACHE STRING "Where Netdata finds plugins")
install(PROGRAMS export/iolens.plugin DESTINATION ${IOLENS_NETDATA_PLUGIN_DIR})

if(IOLENS_TOP)
  add_subdirectory(top)
endif()
if(IOLENS_WEB)
  add_subdirectory(web)
endif()
