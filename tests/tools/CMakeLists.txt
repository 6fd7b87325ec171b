find_package(Threads REQUIRED)
pkg_check_modules(FUSE REQUIRED IMPORTED_TARGET fuse3)
pkg_check_modules(URING REQUIRED IMPORTED_TARGET liburing)

# A sanitizer's own calls would be counted with the workload's.
set_property(DIRECTORY PROPERTY COMPILE_OPTIONS -Wall -Wextra -Wshadow -Wno-unused-parameter
             $<$<BOOL:${IOLENS_WERROR}>:-Werror>)
set_property(DIRECTORY PROPERTY LINK_OPTIONS "")
link_libraries(Threads::Threads)

add_executable(workload workload.c calls.c tool.c)
target_link_libraries(workload PRIVATE aio PkgConfig::URING)
add_executable(requests requests.c tool.c)
target_link_libraries(requests PRIVATE aio PkgConfig::URING)
add_executable(slowfs slowfs.c)
target_link_libraries(slowfs PRIVATE PkgConfig::FUSE)
add_executable(spinner spinner.c tool.c)
add_executable(churn churn.c tool.c)
add_executable(player player.c habits.c calls.c tool.c)
target_link_libraries(player PRIVATE aio PkgConfig::URING)
add_executable(throng throng.c)
add_executable(slowdisk slowdisk.c tool.c)
add_library(refuse MODULE refuse.c)
add_library(soft_pmu MODULE soft_pmu.c)
set_target_properties(refuse soft_pmu
                      PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_custom_target(tools DEPENDS refuse soft_pmu throng workload requests slowfs spinner churn player slowdisk)
