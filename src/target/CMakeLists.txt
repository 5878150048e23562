set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_C_VISIBILITY_PRESET hidden)
include_directories(${PROJECT_SOURCE_DIR}/src)

# An audit library gets a libc of its own if it names one, so this one does without. It interrupts functions at their
# entry, where every vector register may hold an argument.
file(GLOB CALLS_SOURCES CONFIGURE_DEPENDS calls/*.c calls/*.S)
add_library(spent-calls MODULE ${CALLS_SOURCES} recorder_link.c)
target_compile_options(spent-calls PRIVATE -O2 -ffreestanding -fno-stack-protector -mgeneral-regs-only
                       -ftls-model=initial-exec -fasynchronous-unwind-tables -U_FORTIFY_SOURCE)
target_link_options(spent-calls PRIVATE -nostdlib -Wl,-z,defs -Wl,-z,now)
install(TARGETS spent-calls DESTINATION lib/spent)

# The agents need no libc either, so a runtime that was built for another one can load them.
foreach(runtime jvm node)
    add_library(spent-${runtime} MODULE ${runtime}/agent.c jitdump_writer.c)
    target_compile_options(spent-${runtime} PRIVATE -O2 -ffreestanding -fno-stack-protector -U_FORTIFY_SOURCE)
    target_link_options(spent-${runtime} PRIVATE -nostdlib -Wl,-z,defs -Wl,-z,nodelete)
    install(TARGETS spent-${runtime} DESTINATION lib/spent)
endforeach()
configure_file(node/spent-node.cjs ${PROJECT_BINARY_DIR} COPYONLY)
install(FILES node/spent-node.cjs DESTINATION lib/spent)

# libspent. Its thread-local storage is two words, which the loader has room for even under dlopen.
file(GLOB LIBRARY_SOURCES CONFIGURE_DEPENDS library/*.c)
add_library(library_objects OBJECT ${LIBRARY_SOURCES} recorder_link.c)
set_target_properties(library_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(library_objects PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(library_objects PRIVATE -O2 -ftls-model=initial-exec -fno-semantic-interposition)
add_library(shared SHARED $<TARGET_OBJECTS:library_objects>)
add_library(static STATIC $<TARGET_OBJECTS:library_objects>)
set_target_properties(shared static PROPERTIES OUTPUT_NAME spent ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set_target_properties(shared PROPERTIES EXPORT_NAME spent SOVERSION 1)
set_target_properties(static PROPERTIES EXPORT_NAME spent_static)
# It leaves handlers for fork and for the end of a thread behind, so it must not be unloaded.
target_link_options(shared PRIVATE -Wl,-z,defs -Wl,-z,nodelete -Wl,-z,now
                    -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/library/libspent.map)
install(TARGETS shared static EXPORT spent DESTINATION lib INCLUDES DESTINATION include)
install(FILES ${PROJECT_SOURCE_DIR}/include/spent.h DESTINATION include)
install(EXPORT spent NAMESPACE spent:: FILE spentConfig.cmake DESTINATION lib/cmake/spent)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(spentConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
configure_file(library/spent.pc.in spent.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/spentConfigVersion.cmake DESTINATION lib/cmake/spent)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/spent.pc DESTINATION lib/pkgconfig)
