# Each fuzz_NAME.c is a program: a fuzzer when built by tests/fuzz/run, else one that replays files.
option(IOLENS_FUZZ "Link the fuzz targets with libFuzzer" OFF)

function(add_fuzzer name library)
  add_executable(fuzz_${name} fuzz_${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE ${library})
  if(IOLENS_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${name} PRIVATE replay.c)
  endif()
endfunction()

add_fuzzer(units proto)
add_fuzzer(config config)
add_fuzzer(requests runtime)
add_fuzzer(client_words clientlib)
add_fuzzer(xfs_stats collectors)
add_fuzzer(archive helper)
