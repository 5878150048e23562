#include "format/json_input.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "format/text_lines.h"

static size_t read_some(void *bytes, size_t room, void *input)
{
    struct cursor ahead = input_peek(input, room);
    memcpy(bytes, ahead.at, ahead.left);
    input_skip(input, ahead.left);
    return ahead.left;
}

static size_t mark_length(struct cursor head)
{
    return head.left >= strlen(BYTE_ORDER_MARK) && !memcmp(head.at, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK))
               ? strlen(BYTE_ORDER_MARK)
               : 0;
}

struct error *json_input_read(struct input *input, json_t **document)
{
    input_skip(input, mark_length(input_peek(input, strlen(BYTE_ORDER_MARK))));
    json_error_t failure;
    *document = json_load_callback(read_some, input, JSON_ALLOW_NUL, &failure);
    if (*document)
        return NULL;
    bool is_cut =
        !input_peek(input, 1).left && (u64)failure.position + KIB >= input->offset && strstr(failure.text, "end of");
    return error_advise(error_failure("its JSON is %s at byte %d: %s", is_cut ? "cut short" : "damaged",
                                      failure.position, failure.text),
                        "JSON is of no use in part. Copy the file again, whole.");
}

const char *json_text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

u64 json_count_of(const json_t *object, const char *key)
{
    double number = json_number_value(json_object_get(object, key));
    return number <= 0 || number >= 0x1p63 ? 0 : (u64)json_integer_value(json_object_get(object, key)) ?: (u64)number;
}

bool json_head_has_key(struct cursor head, const char *key)
{
    cursor_take(&head, mark_length(head));
    while (head.left && *head.at && strchr(" \t\r\n", *head.at))
        cursor_take(&head, 1);
    SCOPED_FREE char *quoted = format_text("\"%s\"", key);
    return head.left && *head.at == '{' && memmem(head.at, head.left, quoted, strlen(quoted));
}
