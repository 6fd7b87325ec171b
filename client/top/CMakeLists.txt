pkg_check_modules(NCURSES REQUIRED IMPORTED_TARGET ncursesw)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(iolens-top ${sources})
target_link_libraries(iolens-top PRIVATE clientlib PkgConfig::NCURSES m pthread)
install(TARGETS iolens-top DESTINATION ${CMAKE_INSTALL_BINDIR})
