pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each test_NAME.c is a program. All of the recording and the answers go into it, with neither libbpf
# nor libuv, so a call from them into any other part fails the build.
set(also_for_test_join clientlib)
set(also_for_test_config config)
set(also_for_test_xfs_stats collectors)
set(also_for_test_recorder archive pthread)
set(also_for_test_archive helper)
set(also_for_test_hours helper pthread)
set(also_for_test_usage helper)
set(also_for_test_archive_damage helper)
file(GLOB programs CONFIGURE_DEPENDS test_*.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE -Wl,--whole-archive $<TARGET_FILE:answers>
                        $<TARGET_FILE:recording> -Wl,--no-whole-archive answers
                        ${also_for_${name}} PkgConfig::CMOCKA)
endforeach()
