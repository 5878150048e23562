#pragma once

#include "binary/debug_file.h"

/* Downloads a debug file, or takes it from debuginfod's cache. NULL unless DEBUGINFOD_URLS is set. */
struct binary *debuginfod_fetch(const struct build_id *id, const struct debug_search *search);
