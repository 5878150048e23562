/* The self-contained HTML page. viewer/src/data.js describes the data that it holds. */
#pragma once

#include <stdio.h>

#include "analysis/annotation.h"
#include "analysis/overview.h"

#define BEFORE_METRIC "before"
#define AFTER_METRIC "after"

struct page {
    const struct overview *overview;
    const struct annotation *annotations;
    size_t annotation_count;
    bool is_comparison; /* of the two metrics above */
};

void write_page(const struct page *page, FILE *file);
void write_page_data(const struct page *page, FILE *file);
