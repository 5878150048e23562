/* A toy virtual machine with an interpreter, a JIT compiler and a collector, which tells spent about all three.
 *
 *   spent -- ./toy_vm          the hot function is compiled
 *   spent -- ./toy_vm --no-jit spent finds that it is not */
#include <spent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* A machine with one accumulator. REPEAT runs the function again, as often in all as its operand says. */
enum operation { ADD, MULTIPLY, XOR, CALL, ALLOCATE, REPEAT };

struct instruction {
    enum operation operation;
    int operand;
};

struct function {
    const char *name;
    struct instruction code[8];
    unsigned calls;
    spent_name centre;
    unsigned (*compiled)(unsigned);
};

enum { CALLS_TO_COMPILE = 10, CODE_ROOM = 4096, NURSERY = 1 << 20, SURVIVORS = NURSERY / 64 };

struct vm {
    struct function *functions;
    int may_compile;
    char nursery[NURSERY], old[SURVIVORS];
    size_t used;
    spent_name allocated, copied, pause;
};

__attribute__((noinline)) static void collect(struct vm *vm)
{
    uint64_t start = spent_now();
    memcpy(vm->old, vm->nursery, SURVIVORS);
    memset(vm->nursery, 0, NURSERY);
    vm->used = 0;
    spent_counter_add(vm->copied, SURVIVORS);
    spent_span(vm->pause, start);
}

static unsigned char *emit(unsigned char *at, const char *bytes, size_t size, int operand)
{
    memcpy(at, bytes, size);
    memcpy(at + size, &operand, sizeof operand);
    return at + size + sizeof operand;
}

/* Only functions that neither call nor allocate. */
static void compile(struct function *function)
{
    const struct instruction *last = function->code;
    for (; last->operation != REPEAT; last++)
        if (last->operation > XOR)
            return;
    unsigned char *start = mmap(NULL, CODE_ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return;
    unsigned char *loop = emit(start, "\x89\xf8\xb9", 3, last->operand), *at = loop; /* mov %edi,%eax; mov $n,%ecx */
    static const char *const opcodes[] = {[ADD] = "\x05", [MULTIPLY] = "\x69\xc0", [XOR] = "\x35"};
    for (const struct instruction *each = function->code; each != last; each++)
        at = emit(at, opcodes[each->operation], strlen(opcodes[each->operation]), each->operand);
    at = emit(at, "\xff\xc9\x0f\x85", 4, (int)(loop - (at + 8))); /* dec %ecx; jnz loop */
    *at++ = 0xc3;                                                 /* ret */
    if (mprotect(start, CODE_ROOM, PROT_READ | PROT_EXEC))
        return;
    spent_code_load(start, (size_t)(at - start), function->name, "baseline");
    function->compiled = (unsigned (*)(unsigned))start;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the guest's calls
__attribute__((noinline)) static unsigned interpret(struct vm *vm, struct function *function, unsigned value)
{
    if (vm->may_compile && ++function->calls == CALLS_TO_COMPILE)
        compile(function);
    /* Each guest function is a cost centre, so the profile names it though the time is all in here. */
    function->centre = function->centre ? function->centre : spent_intern(function->name);
    spent_context outer = spent_scope_enter(function->centre);
    int rounds = 0;
    for (size_t place = 0; !function->compiled;) {
        const struct instruction *next = &function->code[place];
        unsigned operand = (unsigned)next->operand;
        value = next->operation == ADD        ? value + operand
                : next->operation == MULTIPLY ? value * operand
                : next->operation == XOR      ? value ^ operand
                                              : value;
        if (next->operation == CALL)
            value = interpret(vm, &vm->functions[operand], value);
        if (next->operation == ALLOCATE) {
            spent_counter_add(vm->allocated, operand);
            if ((vm->used += operand) >= NURSERY)
                collect(vm);
        }
        if (next->operation == REPEAT && ++rounds == next->operand)
            break;
        place = next->operation == REPEAT ? 0 : place + 1;
    }
    value = function->compiled ? function->compiled(value) : value;
    spent_scope_leave(outer);
    return value;
}

int main(int argc, char **argv)
{
    static struct function functions[] = {
        {"guest_main", {{CALL, 1}, {ALLOCATE, 16384}, {REPEAT, 4000}}},
        {"scramble", {{MULTIPLY, 1103515245}, {ADD, 12345}, {XOR, 0x5bd1e995}, {REPEAT, 30000}}},
    };
    static struct vm vm = {functions};
    vm.may_compile = argc < 2 || strcmp(argv[1], "--no-jit") != 0;
    vm.allocated = spent_intern(SPENT_ALLOCATED_BYTES);
    vm.copied = spent_intern(SPENT_COPIED_BYTES);
    vm.pause = spent_intern(SPENT_GC_PAUSE);
    spent_function_category((void (*)(void))interpret, SPENT_INTERPRETER);
    spent_function_category((void (*)(void))collect, SPENT_GC);
    printf("ok %u\n", interpret(&vm, functions, 1));
    return 0;
}
