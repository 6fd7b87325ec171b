pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET GLOBAL libuv)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET GLOBAL libsystemd)
pkg_check_modules(MOUNT REQUIRED IMPORTED_TARGET GLOBAL mount)
pkg_check_modules(INIH REQUIRED IMPORTED_TARGET GLOBAL inih)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET GLOBAL libzstd)

# A folder is a library. It may include its own headers, proto/, and what the parts in USES may;
# any other include of the project's fails the build. docs/how-it-works.md has the map.
function(add_part name)
  cmake_parse_arguments(PART "" "" "USES;HEADERS;LIBRARIES" ${ARGN})
  set(allowed proto daemon/${name} ${PART_HEADERS})
  foreach(other ${PART_USES})
    get_target_property(theirs ${other} IOLENS_MAY_INCLUDE)
    list(APPEND allowed ${theirs})
  endforeach()
  list(REMOVE_DUPLICATES allowed)
  list(JOIN allowed "|" pattern)

  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${name}/*.c ${name}/*.h)
  add_custom_command(
    OUTPUT ${name}.includes
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/${name} -DALLOWED=${pattern}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/check_includes.cmake
    COMMAND ${CMAKE_COMMAND} -E touch ${name}.includes
    DEPENDS ${files} check_includes.cmake
    COMMENT "Checking what daemon/${name} includes"
    VERBATIM)
  add_library(${name} STATIC ${files} ${name}.includes)
  set_target_properties(${name} PROPERTIES IOLENS_MAY_INCLUDE "${allowed}")
  target_link_libraries(${name} PUBLIC proto ${PART_USES} ${PART_LIBRARIES})
endfunction()

add_part(recording)
add_part(answers USES recording LIBRARIES m)
add_part(server USES answers LIBRARIES PkgConfig::LIBUV PkgConfig::SYSTEMD)
add_part(archive USES recording LIBRARIES PkgConfig::ZSTD)
add_part(helper USES archive server)

add_part(kernel HEADERS bpf LIBRARIES PkgConfig::LIBBPF PkgConfig::LIBUV)
add_dependencies(kernel skeletons)
target_include_directories(kernel SYSTEM PUBLIC ${CMAKE_BINARY_DIR}/bpf)
add_part(host USES kernel recording LIBRARIES PkgConfig::MOUNT)
add_part(collectors USES host)

add_part(config USES collectors server LIBRARIES PkgConfig::INIH)
add_part(runtime USES config)

add_executable(iolensd main.c)
target_link_libraries(iolensd PRIVATE runtime)
install(TARGETS iolensd DESTINATION ${CMAKE_INSTALL_SBINDIR})

add_executable(iolens-archive archive_main.c)
target_link_libraries(iolens-archive PRIVATE helper)
install(TARGETS iolens-archive DESTINATION ${CMAKE_INSTALL_BINDIR})
