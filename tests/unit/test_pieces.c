/* The readers of text give the same table wherever the input is cut into pieces. */
#include <unistd.h>

#include "converters/registry.h"
#include "converters/rows/rows.h"
#include "converters/text/reader.h"
#include "core/place.h"
#include "core/print.h"
#include "graph/inflow.h"
#include "tests/unit/check.h"

typedef struct way {
    const char *format;
    const char *excluded; /* may be NULL */
    simd_level simd;
    size_t piece_bytes;
} way;

static status read_pass(run *plan, const way *how, buffer *out, error *err) {
    inflow in;
    inflow_lane lane = {0};
    out->size = 0;
    plan->passes++;
    plan->pass_number = ++plan->job->pass_count;
    status result = inflow_open(&in, plan, plan->source, &plan->route, NULL, err);
    if (!result)
        ((text_reader *)in.state)->piece_bytes = how->piece_bytes;
    while (!result && !lane.piece.claim.last) {
        result = inflow_claim(&in, &lane, err);
        if (!result)
            result = inflow_turn(&in, &lane, inflow_work(&in, &lane, true, err), err);
        if (!result && lane.piece.rows)
            result = json_print_rows(lane.piece.rows, plan->job, "\n", out, NULL, err);
    }
    if (!result)
        result = inflow_finish(&in, err);
    inflow_release_lane(&in, &lane);
    inflow_close(&in);
    return result;
}

/* Gives the rows as JSON Lines, or the failure and its line. It does not reroute. */
static status read_table(const buffer *text, const way *how, buffer *out) {
    graph known = {0};
    job owner;
    error err = {0};
    endpoint source = {.stack.count = 1};
    endpoint target = {.stack = {{&fields_node}, 1}};
    run plan = {.job = &owner, .graph = &known, .source = &source, .target = &target};
    REQUIRE(buffer_reserve(out, 0) && !registry_fill(&known, &err) &&
                !scratch_open(&source.descriptor, &err) && !job_init(&owner, 1, 0, &err),
            "%s\n", err.cause);
    REQUIRE(write_fully(source.descriptor, text->data, text->size) &&
                !lseek(source.descriptor, 0, SEEK_SET),
            "cannot write\n");
    owner.simd = SMALLER(how->simd, owner.simd);
    source.stack.nodes[0] = graph_node_named(&known, how->format, strlen(how->format));
    if (how->excluded)
        run_exclude(&plan, graph_edge_named(&known, how->excluded));
    status result = run_route(&plan, &err);
    if (!result)
        result = read_pass(&plan, how, out, &err);
    if (result == STATUS_AGAIN)
        result = read_pass(&plan, how, out, &err);
    if (result)
        out->size = 0;
    if (result)
        buffer_format(out, "line %d: %s", (int)err.line, err.cause);
    close(source.descriptor);
    endpoint_release(&source);
    run_release(&plan);
    job_release(&owner);
    return result;
}

static void add_random_field(uint64_t *seed, size_t kind, buffer *to) {
    static const char *const parts[] = {"a",
                                        "word ",
                                        ",",
                                        "\"",
                                        "\n",
                                        "\r\n",
                                        "\r",
                                        "é",
                                        "東",
                                        "7",
                                        "a rather longer run of plain text"};
    buffer text = {0};
    if (kind == 0)
        buffer_format(&text, "%d", (int)random_below(seed, 2000) - 1000);
    else if (kind == 1)
        buffer_format(&text, "%.2f", (double)random_below(seed, 100000) / 100);
    for (size_t left = kind < 2 ? 0 : random_below(seed, 6); left; left--)
        buffer_append_text(&text, parts[random_below(seed, COUNT_OF(parts))]);
    text.size *= random_below(seed, 8) > 0;
    const char *plain = buffer_text(&text);
    if (strpbrk(plain, ",\"\r\n") || !random_below(seed, 6))
        buffer_append_quoted(to, plain, text.size, '"');
    else
        buffer_append_text(to, plain);
    buffer_release(&text);
}

static void make_random_csv(uint64_t *seed, buffer *text) {
    size_t columns = 1 + random_below(seed, 5);
    size_t first_kind = random_below(seed, 4);
    text->size = 0;
    for (size_t i = 0; i < columns; i++)
        buffer_format(text, "%sc%zu", i ? "," : "", i);
    for (size_t rows = random_below(seed, 12); rows; rows--) {
        buffer_append_text(text, random_below(seed, 3)   ? "\n"
                                 : random_below(seed, 4) ? "\r\n"
                                                         : "\n\n");
        for (size_t i = 0; i < columns + !random_below(seed, 60); i++) {
            if (i)
                buffer_append_byte(text, ',');
            add_random_field(seed, (first_kind + i) % 4, text);
        }
    }
    buffer_append_text(text, random_below(seed, 2)    ? "\n"
                             : random_below(seed, 10) ? ""
                                                      : "\n\"open");
}

static void expect_same(const buffer *text, const way *how, buffer *wanted) {
    buffer found = {0};
    read_table(text, how, &found);
    REQUIRE(!strcmp(buffer_text(&found), buffer_text(wanted)),
            "in pieces of %zu at level %d:\n%.*s\ngave\n%s\nnot\n%s\n", how->piece_bytes, how->simd,
            (int)text->size, text->data, found.data, wanted->data);
    buffer_release(&found);
}

static void the_scanners_and_libcsv_agree_wherever_pieces_are_cut(void **state) {
    uint64_t seed = 1;
    buffer text = {0};
    buffer wanted = {0};
    int converted = 0;
    (void)state;
    for (int i = 0; i < 150; i++) {
        make_random_csv(&seed, &text);
        converted += !read_table(&text, &(way){"csv", "csv.scan", SIMD_PORTABLE, MIB}, &wanted);
        for (size_t size = 1; size <= text.size + 1; size += 1 + size / 24) {
            expect_same(&text, &(way){"csv", "csv.scan", SIMD_PORTABLE, size}, &wanted);
            for (simd_level level = SIMD_PORTABLE; level <= simd_detect(); level++)
                expect_same(&text, &(way){"csv", NULL, level, size}, &wanted);
        }
    }
    assert_in_range(converted, 100, 149);
    buffer_release(&text);
    buffer_release(&wanted);
}

static void json_is_the_same_wherever_pieces_are_cut(void **state) {
    static const char *const documents[] = {
        ("[{\"a\":1,\"s\":\"x,]}\\\"\\\\\"} , "
         "{\"s\":\"\\u00e9\",\"n\":{\"k\":[1,2.5,null]}},\nnull,{\"n\":{\"j\":{\"z\":true}},\"a\":-"
         "7}\n]\n"),
        "{\"a\":[[1],[]],\"b\":\"\\n\"}\r\n\r\n{\"b\":3,\"a\":null}\n{\"c\":{}}",
        "{\n \"a\": \"}\\\\\"\n}\n{\n \"a\": \"{\",\n \"b\": [ 1 ,\n 2 ]\n}\n",
        "{\"before\":[1,2],\"rows\":[{\"a\":1},{\"a\":2},{\"a\":3.5}],\"after\":{\"x\":\"]\"}}",
        "[{\"a\":1},{\"a\":2},\n{\"a\":3},]",
        "[{\"a\":1},{\"a\":2}]\n,{\"a\":3}]",
        "{\"a\":1}\n{\"a\":01}\n{\"a\":3}\n",
        "[{\"a\":1},\n{\"a\":2},\n",
    };
    buffer text = {0};
    buffer wanted = {0};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(documents); i++) {
        text.size = 0;
        buffer_append_text(&text, documents[i]);
        assert_int_equal(read_table(&text, &(way){"json", NULL, SIMD_PORTABLE, MIB}, &wanted),
                         i < 4 ? STATUS_OK : STATUS_DATA);
        for (size_t size = 1; size <= text.size; size++)
            expect_same(&text, &(way){"json", NULL, simd_detect(), size}, &wanted);
    }
    buffer_release(&text);
    buffer_release(&wanted);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_scanners_and_libcsv_agree_wherever_pieces_are_cut),
        cmocka_unit_test(json_is_the_same_wherever_pieces_are_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
