pkg_check_modules(DAEMON_LIBS REQUIRED IMPORTED_TARGET GLOBAL libuv libsystemd mount inih)

# A library, so that unit tests link only the parts that they use.
file(GLOB sources CONFIGURE_DEPENDS */*.c */*/*.c)
add_library(daemon STATIC ${sources})
add_dependencies(daemon skeletons)
target_include_directories(daemon SYSTEM PUBLIC ${CMAKE_BINARY_DIR}/bpf)
target_link_libraries(daemon PUBLIC proto PkgConfig::DAEMON_LIBS PkgConfig::LIBBPF m)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
  add_executable(iolensd main.c)
  target_link_libraries(iolensd PRIVATE daemon)
  install(TARGETS iolensd DESTINATION ${CMAKE_INSTALL_SBINDIR})
endif()
