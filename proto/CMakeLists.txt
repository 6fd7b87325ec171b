pkg_check_modules(CJSON REQUIRED IMPORTED_TARGET GLOBAL libcjson)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(proto STATIC ${sources})
target_link_libraries(proto PUBLIC PkgConfig::CJSON)
