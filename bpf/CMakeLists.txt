# Each NAME.bpf.c becomes NAME.skel.h, with `struct NAME_bpf`.
find_program(BPF_CLANG NAMES clang clang-19 clang-18 clang-17 clang-16 clang-15 clang-14 REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin /sbin REQUIRED)
pkg_check_modules(LIBBPF REQUIRED IMPORTED_TARGET GLOBAL libbpf>=1.1)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|amd64")
  set(arch x86)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(arch arm64)
else()
  message(FATAL_ERROR "iolens supports x86-64 and arm64, not ${CMAKE_SYSTEM_PROCESSOR}")
endif()

set(flags -target bpf -mcpu=v3 -O2 -g -Wall -D__TARGET_ARCH_${arch} -I${PROJECT_SOURCE_DIR}
          -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -fdebug-compilation-dir=.
          -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE} ${LIBBPF_CFLAGS})
if(IOLENS_WERROR)
  list(APPEND flags -Werror)
endif()

set(IOLENS_BPF_FLAGS ${flags} CACHE INTERNAL "")

function(add_skeletons target)
  file(GLOB programs CONFIGURE_DEPENDS *.bpf.c)
  file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bpf/*.h
       ${PROJECT_SOURCE_DIR}/proto/names.h ${PROJECT_SOURCE_DIR}/proto/buckets.h
       ${PROJECT_SOURCE_DIR}/proto/label_values.h)
  foreach(program ${programs})
    get_filename_component(name ${program} NAME_WE)
    add_custom_command(
      OUTPUT ${name}.skel.h
      COMMAND ${BPF_CLANG} ${IOLENS_BPF_FLAGS} -c ${program} -o ${name}.debug.o
      # Linking drops the DWARF and keeps the BTF.
      COMMAND ${BPFTOOL} gen object ${name}.bpf.o ${name}.debug.o
      COMMAND ${BPFTOOL} gen skeleton ${name}.bpf.o name ${name}_bpf > ${name}.skel.tmp
      # Generated code is not ours to lint.
      COMMAND sed -i -e "1i // NOLINTBEGIN" -e "$a // NOLINTEND" ${name}.skel.tmp
      COMMAND ${CMAKE_COMMAND} -E rename ${name}.skel.tmp ${name}.skel.h
      DEPENDS ${program} ${headers}
      COMMENT "Building BPF skeleton ${name}.skel.h"
      VERBATIM)
    list(APPEND skeletons ${name}.skel.h)
  endforeach()
  add_custom_target(${target} DEPENDS ${skeletons})
endfunction()

add_skeletons(skeletons)

# NAME.inc has a line `[NUMBER] = "call",` for each system call that the header defines.
function(list_syscalls name header)
  set(lines "")
  if(header)
    execute_process(COMMAND ${CMAKE_C_COMPILER} -E -dM -include ${header} -x c /dev/null
                    OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX MATCHALL "#define __NR(3264)?_[a-z0-9_]+ [A-Za-z0-9_]+" definitions "${macros}")
    foreach(definition ${definitions})
      if(NOT definition MATCHES "^#define __NR_([a-z0-9_]+) (.*)")
        continue()
      endif()
      set(call ${CMAKE_MATCH_1})
      set(number ${CMAKE_MATCH_2})
      # On arm64 some are defined by way of another macro.
      if(macros MATCHES "#define ${number} ([0-9]+)")
        set(number ${CMAKE_MATCH_1})
      endif()
      if(number MATCHES "^[0-9]+$" AND NOT call MATCHES "^(syscalls|arch_specific_syscall)$")
        string(APPEND lines "[${number}] = \"${call}\",\n")
      endif()
    endforeach()
  endif()
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "${lines}" @ONLY)
endfunction()

list_syscalls(syscall_names asm/unistd.h)
if(arch STREQUAL x86)
  list_syscalls(syscall_names_32 asm/unistd_32.h)
else()
  list_syscalls(syscall_names_32 "")
endif()
