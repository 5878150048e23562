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
