pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
add_executable(make_days make_days.c)
target_link_libraries(make_days PRIVATE archive answers pthread PkgConfig::CMOCKA)
