#include "base/cursor.h"
#include "base/ranges.h"
#include "base/text.h"
#include "unit.h"

TEST(a_map_agrees_with_an_array)
{
    enum { KEYS = 200 };
    SCOPED(map_deinit) struct map map = {0};
    u64 expected[KEYS] = {0}, seed = 0;
    for (int round = 0; round < 20000; round++) {
        u64 key = next_random(&seed, KEYS);
        expected[key] = next_random(&seed, 3);
        if (expected[key])
            map_put(&map, key, expected[key]);
        else
            map_remove(&map, key);
        key = next_random(&seed, KEYS);
        assert_int_equal(map_get(&map, key), expected[key]);
    }
}

TEST(the_largest_value_wins_where_ranges_overlap)
{
    enum { SPAN = 100 };
    for (u64 seed = 0; seed < 10000;) {
        SCOPED(vector_deinit) range_vector ranges = {0};
        u32 expected[SPAN] = {0};
        for (u32 value = 1; value <= 8; value++) {
            u64 start = next_random(&seed, SPAN), end = start + next_random(&seed, SPAN - start);
            vector_push(&ranges, (struct range){start, end, value});
            while (start < end)
                expected[start++] = value;
        }
        ranges_flatten(&ranges);
        for (u64 address = 0; address < SPAN; address++) {
            const struct range *found = vector_find_range(&ranges, address);
            assert_int_equal(found ? found->value : 0, expected[address]);
        }
    }
}

TEST(a_cursor_stays_inside_its_bytes)
{
    struct cursor cursor = cursor_over("\x01\x02\x03", 3);
    assert_int_equal(cursor_u16(&cursor), 0x0201);
    assert_false(cursor.overrun);
    assert_int_equal(cursor_u16(&cursor), 0);
    assert_true(cursor.overrun);

    cursor = cursor_over("abc", 3);
    assert_string_equal(cursor_text(&cursor), "");
    assert_true(cursor.overrun);
    cursor = cursor_over("\x80\x80", 2);
    cursor_varint(&cursor);
    assert_true(cursor.overrun);
}

TEST(varints_round_trip)
{
    for (int bits = 0; bits < 64; bits++) {
        SCOPED_BUFFER(bytes);
        buffer_add_varint(&bytes, UINT64_MAX >> bits);
        struct cursor cursor = cursor_over(bytes.bytes, bytes.size);
        assert_int_equal(cursor_varint(&cursor), UINT64_MAX >> bits);
        assert_int_equal(cursor.left + cursor.overrun, 0);
    }
}

TEST(figures_read_well)
{
    assert_string_equal(format_count(1234567).text, "1,234,567");
    assert_string_equal(format_count(999).text, "999");
    assert_string_equal(format_duration(2410 * NS_PER_MS).text, "2.41 s");
    assert_string_equal(format_duration(999600 * NS_PER_US).text, "1.00 s");
    assert_string_equal(format_duration(1500 * NS_PER_US).text, "1.5 ms");
    assert_string_equal(format_percent(1, 0).text, "0.0%");
}

TEST(words_stay_words_in_a_shell)
{
    SCOPED_FREE char *command = shell_command((char *[]){"./a", "", "it's $(x)", "-k=v", NULL});
    assert_string_equal(command, "./a '' 'it'\\''s $(x)' -k=v");
}

TEST(invalid_utf8_is_taken_a_byte_at_a_time)
{
    static const char *const invalid[] = {"\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82", "\x80"};
    u32 character;
    for (size_t i = 0; i < COUNT_OF(invalid); i++) {
        assert_int_equal(utf8_decode(invalid[i], &character), 1);
        assert_int_equal(character, REPLACEMENT_CHARACTER);
    }
    assert_int_equal(utf8_decode("\xe2\x82\xac", &character), 3);
    assert_int_equal(character, 0x20ac);
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const u32 *)a, *(const u32 *)b);
}

TEST(sorting_agrees_with_qsort_however_far_items_are_from_their_places)
{
    for (u64 seed = 0, disorder = 1; disorder < 40; disorder++) {
        SCOPED(vector_deinit) id_vector numbers = {0};
        u32 expected[200];
        for (u32 i = 0; i < COUNT_OF(expected); i++)
            expected[i] = vector_push(&numbers, i + (u32)next_random(&seed, disorder));
        qsort(expected, COUNT_OF(expected), sizeof *expected, compare_numbers);
        vector_sort(&numbers, compare_numbers);
        assert_memory_equal(numbers.items, expected, sizeof expected);
    }
}

RUN_TESTS(CASE(sorting_agrees_with_qsort_however_far_items_are_from_their_places), CASE(a_map_agrees_with_an_array),
          CASE(the_largest_value_wins_where_ranges_overlap), CASE(a_cursor_stays_inside_its_bytes),
          CASE(varints_round_trip), CASE(figures_read_well), CASE(words_stay_words_in_a_shell),
          CASE(invalid_utf8_is_taken_a_byte_at_a_time))
