#include "record/namer.h"

#include "base/os.h"
#include "symbolize/hot_code.h"
#include "symbolize/module_names.h"

static void *load_names(void *argument, struct image *image)
{
    struct namer *namer = argument;
    struct debug_search search = {image->kind == MODULE_FILE, &namer->skip_downloads, &namer->is_downloading};
    struct module_names *names = image->kind == MODULE_KERNEL
                                     ? module_names_create_for_kernel(image->module)
                                     : module_names_create(image->module, image->binary, &search);
    SCOPED_LOCK(&namer->collector->lock);
    struct module *module = builder_revise(&namer->collector->builder, TABLE_MODULES, image->module);
    module->flags |= module_names_flags(names);
    return names;
}

static void unload_names(void *names)
{
    module_names_destroy(names);
}

static void name_location(struct collector *collector, struct image_cache *cache,
                          const struct unnamed_location *unnamed)
{
    struct module_names *names = image_cache_get(cache, unnamed->image);
    module_names_look_up(names, unnamed->address);
    SCOPED_LOCK(&collector->lock);
    u32 frame = module_names_store(names, &collector->builder);
    struct location *location = builder_revise(&collector->builder, TABLE_LOCATIONS, unnamed->location);
    location->frame = frame;
}

/* Swaps the empty `batch` for the waiting locations; false when there will be no more. */
static bool take_batch(struct namer *namer, unnamed_vector *batch)
{
    struct collector *collector = namer->collector;
    SCOPED_LOCK(&collector->lock);
    while (!namer->queue->locations.count && !namer->is_finishing)
        pthread_cond_wait(&namer->queue->has_news, &collector->lock);
    unnamed_vector waiting = namer->queue->locations;
    namer->queue->locations = *batch;
    *batch = waiting;
    return batch->count > 0;
}

/* Of all samples. So the code of at most fifty functions is kept. */
static const double HOT_SHARE = 0.02;
enum { LEAST_HOT_SAMPLES = 3 };

static void keep_hot_code(struct collector *collector, struct image_cache *cache, const unnamed_vector *named)
{
    SCOPED(map_deinit) struct map samples = {0};
    SCOPED(vector_deinit) unnamed_vector hot = {0};
    pthread_mutex_lock(&collector->lock);
    for (size_t pass = 0; pass < 2; pass++) {
        VECTOR_EACH (each, named) {
            u64 own = map_get(&collector->leaf_samples, each->location);
            u32 function = profile_real_function(&collector->profile, each->location);
            u64 all = map_get(&samples, function);
            if (own && !pass)
                map_put(&samples, function, all + own);
            else if (own && all >= LEAST_HOT_SAMPLES && share_of(all, collector->sample_count) >= HOT_SHARE)
                vector_push(&hot, *each);
        }
    }
    pthread_mutex_unlock(&collector->lock);
    VECTOR_EACH (each, &hot) {
        struct module_names *names = image_cache_get(cache, each->image);
        SCOPED_LOCK(&collector->lock);
        store_hot_code(names, each->image->binary, each->location, &collector->builder);
    }
}

static void *run_namer(void *argument)
{
    struct namer *namer = argument;
    SCOPED(image_cache_deinit)
    struct image_cache cache = {.load = load_names, .unload = unload_names, .argument = namer};
    SCOPED(vector_deinit) unnamed_vector batch = {0}, named = {0};
    for (; take_batch(namer, &batch); batch.count = 0) {
        image_cache_sweep(&cache, monotonic_ns());
        VECTOR_EACH (unnamed, &batch) {
            name_location(namer->collector, &cache, unnamed);
            if (unnamed->image->binary)
                vector_push(&named, *unnamed);
        }
    }
    keep_hot_code(namer->collector, &cache, &named);
    return NULL;
}

struct error *namer_start(struct namer *namer, struct collector *collector, enum naming_lane lane)
{
    namer->queue = &collector->unnamed[lane];
    namer->collector = collector;
    TRY(thread_start("spent-names", run_namer, namer, &namer->thread));
    namer->is_running = true;
    return NULL;
}

bool namer_finish(struct namer *namer, u64 patience_ns)
{
    if (!namer->is_running)
        return true;
    pthread_mutex_lock(&namer->collector->lock);
    namer->is_finishing = true;
    pthread_cond_signal(&namer->queue->has_news);
    pthread_mutex_unlock(&namer->collector->lock);
    namer->is_running = !thread_join_within(namer->thread, patience_ns);
    return !namer->is_running;
}
