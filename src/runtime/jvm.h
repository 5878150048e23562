/* What the JVM needs beyond runtime/runtime.h. */
#pragma once

#include <sys/types.h>

#include "runtime/runtime.h"

/* "java.util.HashMap.get(Object)", from the names in a class file. The caller frees it. */
char *jvm_method_name(const char *class_name, const char *method, const char *signature);

/* Reads the names of methods out of a running JVM, by the description of its structures that it keeps for debuggers. */
struct jvm_inspector;

/* `memory` is the process's /proc/PID/mem, and is borrowed. NULL if the description is not as expected. */
struct jvm_inspector *jvm_inspector_create(const struct binary *libjvm, u64 bias, int memory);
/* False if no method is at the address. */
bool jvm_inspect_method(const struct jvm_inspector *inspector, u64 method, struct code_description *description);
