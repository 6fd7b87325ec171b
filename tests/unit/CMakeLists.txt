pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each test_NAME.c is a program. A definition in a test takes the place of the daemon's own, as
# long as the test needs nothing else from the file that holds it.
file(GLOB programs CONFIGURE_DEPENDS test_*.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE daemon proto PkgConfig::CMOCKA)
endforeach()
