add_executable(bench_history history.c)
target_link_libraries(bench_history PRIVATE answers)

foreach(name loop crowd)
  add_executable(bench_${name} ${name}.c ../tools/tool.c)
  target_link_libraries(bench_${name} PRIVATE pthread aio)
endforeach()

add_skeletons(bench_skeletons)
add_executable(bench_empty empty.c ../tools/tool.c)
add_dependencies(bench_empty bench_skeletons)
target_include_directories(bench_empty SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(bench_empty PRIVATE PkgConfig::LIBBPF)
