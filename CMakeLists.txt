cmake_minimum_required(VERSION 3.16)
project(spent VERSION 0.1.0 LANGUAGES C ASM)

option(SPENT_TESTS "Build the unit tests" OFF)
option(SPENT_WERROR "Treat warnings as errors" OFF)
option(SPENT_FUZZ "Build the fuzz targets for libFuzzer, with clang" OFF)
set(SPENT_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libdw libelf libzstd zlib liblzma jansson)
find_library(IBERTY iberty REQUIRED)
find_library(ZYDIS Zydis REQUIRED)

add_compile_definitions(_GNU_SOURCE SPENT_RELEASE="${PROJECT_VERSION}")
# Vectors and rows are also reached through their untyped forms.
add_compile_options(-fno-strict-aliasing -Wall -Wextra -Wshadow -Wformat=2 -Wmissing-prototypes -Wvla
                    -Wno-missing-field-initializers -Wno-format-nonliteral)
if(SPENT_WERROR)
    add_compile_options(-Werror)
endif()
# These libraries run inside other programs, so they never get a sanitizer.
add_subdirectory(src/target)
if(SPENT_SANITIZE)
    add_compile_options(-fsanitize=${SPENT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${SPENT_SANITIZE})
endif()
if(SPENT_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()

file(GLOB_RECURSE CORE_SOURCES CONFIGURE_DEPENDS src/*.c)
list(FILTER CORE_SOURCES EXCLUDE REGEX "/src/(cli/main\\.c$|target/)")
add_library(core STATIC ${CORE_SOURCES})
target_include_directories(core PUBLIC src)
target_link_libraries(core PUBLIC PkgConfig::LIBRARIES ${IBERTY} ${ZYDIS} Threads::Threads ${CMAKE_DL_LIBS} m)

# The viewer's modules become one script, so that building needs no node. main.js comes last, since it starts the page.
file(GLOB VIEWER_MODULES CONFIGURE_DEPENDS viewer/src/*.js)
list(FILTER VIEWER_MODULES EXCLUDE REGEX "/main\\.js$")
list(APPEND VIEWER_MODULES ${CMAKE_SOURCE_DIR}/viewer/src/main.js)
add_custom_command(OUTPUT viewer.js viewer.css DEPENDS ${VIEWER_MODULES} viewer/src/style.css VERBATIM
                   COMMAND sed -e "/^import /d" -e "s/^export //" ${VIEWER_MODULES} > viewer.js
                   COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_SOURCE_DIR}/viewer/src/style.css viewer.css)
target_sources(core PRIVATE ${CMAKE_BINARY_DIR}/viewer.js)
set_source_files_properties(src/render/page.c PROPERTIES OBJECT_DEPENDS ${CMAKE_BINARY_DIR}/viewer.js
                            COMPILE_DEFINITIONS VIEWER_FOLDER="${CMAKE_BINARY_DIR}")

add_executable(spent src/cli/main.c)
target_link_libraries(spent PRIVATE core)
install(TARGETS spent)
add_subdirectory(packaging)

add_executable(wordcount examples/wordcount.c)
add_executable(many_samples bench/many_samples.c)
target_link_libraries(many_samples PRIVATE core)
add_executable(interruptions bench/interruptions.c)
target_link_libraries(interruptions PRIVATE Threads::Threads)
foreach(source examples/fibers.c examples/toy_vm.c bench/scopes.c)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_include_directories(${name} PRIVATE include)
    target_link_libraries(${name} PRIVATE shared Threads::Threads)
endforeach()

if(SPENT_TESTS)
    enable_testing()
    add_subdirectory(tests/unit)
    add_subdirectory(tests/fuzz)
endif()
