#include "cli/annotating.h"

#include "base/text.h"
#include "symbolize/hot_code.h"

/* The caller frees it. */
static char *local_path(const struct arguments *arguments, const char *path)
{
    VECTOR_EACH (option, &arguments->options) {
        const char *equals = text_equals(option->name, "source-path") ? strchr(option->value, '=') : NULL;
        size_t length = equals ? (size_t)(equals - option->value) : 0;
        if (equals && strncmp(path, option->value, length) == 0)
            return format_text("%s/%s", equals[1] ? equals + 1 : ".", path + length);
    }
    return copy_text(path);
}

struct error *annotate_functions(struct reading *reading, const struct arguments *arguments,
                                 const struct function_key *keys, size_t count, annotation_vector *annotations)
{
    VECTOR_EACH (option, &arguments->options)
        if (text_equals(option->name, "source-path") && !strchr(option->value, '='))
            return error_usage("--source-path takes OLD=NEW, not '%s'", option->value);
    struct profile *profile = &reading->profile;
    SCOPED_FREE struct weight *leaves = leaf_weights(&reading->overview.selected);
    size_t known = profile->locations.count;
    SCOPED(vector_deinit) id_vector locations = {0};
    for (size_t i = 0; i < count; i++)
        find_function_locations(profile, leaves, known, keys[i], &locations);
    SCOPED(builder_deinit) struct builder builder;
    builder_init(&builder, profile);
    store_local_code(&locations, &builder);
    for (size_t i = 0; i < count; i++) {
        locations.count = 0;
        find_function_locations(profile, leaves, known, keys[i], &locations);
        vector_push(annotations, (struct annotation){0});
        annotation_init(vector_last(annotations), profile, keys[i], leaves, &locations);
        VECTOR_EACH (file, &vector_last(annotations)->files) {
            SCOPED_FREE char *path = local_path(arguments, file->path);
            file->problem = arguments_value(arguments, "no-source")
                                ? "was left out"
                                : read_source(profile, file->path, path, &file->content);
            if (!file->problem)
                annotated_file_split(file);
        }
    }
    return NULL;
}

void annotations_deinit(annotation_vector *annotations)
{
    VECTOR_EACH (annotation, annotations)
        annotation_deinit(annotation);
    vector_deinit(annotations);
}
