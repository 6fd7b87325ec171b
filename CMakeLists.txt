cmake_minimum_required(VERSION 3.18)
project(iolens VERSION 1.1.0 LANGUAGES C)

option(IOLENS_WERROR "Treat warnings as errors" OFF)
option(IOLENS_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(IOLENS_TESTS "Build the tests' programs" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)

add_compile_definitions(_GNU_SOURCE IOLENS_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wno-unused-parameter)
# Includes name their path from the top: "daemon/recording/store/store.h".
include_directories(${PROJECT_SOURCE_DIR})
if(IOLENS_WERROR)
  add_compile_options(-Werror)
endif()
if(IOLENS_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -UNDEBUG)
  add_link_options(-fsanitize=address,undefined)
endif()

add_subdirectory(proto)
add_subdirectory(bpf)
add_subdirectory(daemon)
foreach(part client packaging)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()
if(EXISTS ${PROJECT_SOURCE_DIR}/tests/CMakeLists.txt AND IOLENS_TESTS)
  add_subdirectory(tests)
endif()
