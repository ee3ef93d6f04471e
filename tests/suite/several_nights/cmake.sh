# shellcheck shell=bash
undeclare_it() { : >libraries.cmake; }
declare_it() { echo 'link_libraries(m)' >libraries.cmake; }

begin() {
    echo build/ >.gitignore
    cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.20)
project(app C)
enable_testing()
include(libraries.cmake)
file(GLOB checks RELATIVE ${CMAKE_SOURCE_DIR} check*.c)
foreach(check ${checks})
  string(REGEX MATCH "[0-9]+" number ${check})
  add_executable(check${number} ${check} unit${number}.c)
  add_test(NAME check${number} COMMAND check${number})
endforeach()
END
}
