/* The library's streams, threads and modules, where the sanitizers can watch them. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "lib/into.h"

enum {
    ROW_COUNT = 200000
};

static char folder[] = "/tmp/into-test-XXXXXX";

/* The last row changes the type of the second column, so the first guess is wrong. */
static int set_up(void **state) {
    (void)state;
    FILE *file = mkdtemp(folder) && !chdir(folder) ? fopen("a.csv", "w") : NULL;
    if (!file)
        return 1;
    fputs("n,late,text\n", file);
    for (int i = 0; i < ROW_COUNT; i++)
        fprintf(file, "%d,%s,row number %d\n", i, i == ROW_COUNT - 1 ? "0.5" : "1", i);
    return fclose(file);
}

static int tear_down(void **state) {
    (void)state;
    return !into_drop("a.csv", NULL, NULL, NULL) || rmdir(folder);
}

/* Releases the stream. It gives -1 unless the first column counts up from 0. */
static int64_t count_in_order(struct ArrowArrayStream *rows) {
    int64_t count = 0;
    for (struct ArrowArray some; count >= 0 && !rows->get_next(rows, &some) && some.release;
         some.release(&some))
        for (int64_t i = 0; count >= 0 && i < some.length; i++)
            count = ((const int64_t *)some.children[0]->buffers[1])[i] == count ? count + 1 : -1;
    rows->release(rows);
    return count;
}

static void both_readings_settle_the_types(void **state) {
    (void)state;
    for (int whole = 0; whole < 2; whole++) {
        struct ArrowArrayStream rows;
        struct ArrowSchema schema;
        assert_true((whole ? into_read_all : into_read)("a.csv", NULL, NULL, &rows, NULL));
        assert_int_equal(rows.get_schema(&rows, &schema), 0);
        assert_int_equal(count_in_order(&rows), ROW_COUNT);
        assert_string_equal(schema.children[1]->format, "g");
        schema.release(&schema);
    }
}

static void a_child_outlives_its_array_and_a_stream_may_be_left(void **state) {
    struct ArrowArrayStream rows;
    struct ArrowArray some;
    (void)state;
    assert_true(into_read("a.csv", NULL, NULL, &rows, NULL));
    assert_int_equal(rows.get_next(&rows, &some), 0);
    assert_null(into_read_answer(&rows));
    struct ArrowArray text = *some.children[2];
    some.children[2]->release = NULL;
    some.release(&some);
    rows.release(&rows);
    assert_memory_equal(text.buffers[2], "row number 0row number 1", 24);
    text.release(&text);
}

static void a_late_failure_ends_the_stream_and_the_write(void **state) {
    static const char overflows[] = "{\"add\": \"big=n * 50000000000000\"}";
    struct ArrowArrayStream rows;
    char *answer;
    (void)state;
    assert_true(into_read("a.csv", overflows, NULL, &rows, NULL));
    assert_false(into_write(&rows, "b.parquet", NULL, NULL, &answer));
    assert_non_null(strstr(answer, "line 184470"));
    assert_null(rows.release);
    assert_int_not_equal(access("b.parquet", F_OK), 0);
    into_free(answer);
    assert_false(into_read("none.csv", NULL, NULL, &rows, &answer));
    assert_non_null(strstr(answer, "not-found"));
    into_free(answer);
    assert_false(into_convert("a.csv", "b.csv", "{", NULL, &answer));
    assert_non_null(strstr(answer, "not a JSON object"));
    into_free(answer);
}

static void cancel_at_once(void *flag, uint64_t rows, double fraction) {
    (void)rows;
    (void)fraction;
    __atomic_store_n((int *)flag, 1, __ATOMIC_RELAXED);
}

static void progress_can_cancel(void **state) {
    int flag = 0;
    char *answer;
    into_context context = INTO_CONTEXT_INIT;
    (void)state;
    context.cancel = context.progress_argument = &flag;
    context.progress = cancel_at_once;
    assert_false(into_convert("a.csv", "b.jsonl", NULL, &context, &answer));
    assert_non_null(strstr(answer, "cancelled"));
    assert_int_not_equal(access("b.jsonl", F_OK), 0);
    into_free(answer);
}

static void *go_round(void *target) {
    struct ArrowArrayStream rows;
    bool succeeded = into_read("a.csv", NULL, NULL, &rows, NULL) &&
                     into_write(&rows, target, NULL, NULL, NULL) &&
                     into_read_all(target, NULL, NULL, &rows, NULL) &&
                     count_in_order(&rows) == ROW_COUNT;
    return into_drop(target, NULL, NULL, NULL) && succeeded ? target : NULL;
}

static void calls_run_side_by_side(void **state) {
    static char targets[][16] = {"1.parquet", "2.parquet", "3.jsonl",
                                 "4.arrow",   "5.csv.zst", "6.tsv"};
    pthread_t threads[sizeof targets / sizeof *targets];
    (void)state;
    for (size_t i = 0; i < sizeof threads / sizeof *threads; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, go_round, targets[i]), 0);
    for (size_t i = 0; i < sizeof threads / sizeof *threads; i++) {
        void *result;
        assert_int_equal(pthread_join(threads[i], &result), 0);
        assert_ptr_equal(result, targets[i]);
    }
}

static into_outcome start_anything(into_file *file, const struct ArrowSchema *schema) {
    (void)schema;
    return file->write(file, "junk", 4) ? INTO_DONE : INTO_FAILED;
}

static into_outcome decline_rows(into_file *file, const struct ArrowArray *rows) {
    (void)rows;
    file->explain(file, "not today");
    return INTO_DECLINED;
}

static void an_outside_edge_that_declines_is_routed_around(void **state) {
    static const into_edge edges[] = {
        {"hasty.write", "arrows", 0.01, NULL, start_anything, decline_rows}, {0}};
    static const into_module module = {INTO_MODULE_VERSION, NULL, edges};
    struct ArrowArrayStream rows;
    char *answer;
    (void)state;
    assert_true(into_add_module(&module, NULL));
    assert_false(into_add_module(&module, &answer));
    assert_non_null(strstr(answer, "a name of its own"));
    into_free(answer);
    for (int from_rows = 0; from_rows < 2; from_rows++) {
        assert_true(from_rows ? into_read("a.csv", NULL, NULL, &rows, NULL) &&
                                    into_write(&rows, "b.arrows", NULL, NULL, &answer)
                              : into_convert("a.csv", "b.arrows", NULL, NULL, &answer));
        assert_non_null(strstr(answer, "{\"edge\":\"hasty.write\",\"reason\":"));
        into_free(answer);
        assert_true(into_read("b.arrows", NULL, NULL, &rows, NULL));
        assert_int_equal(count_in_order(&rows), ROW_COUNT);
        assert_true(into_drop("b.arrows", NULL, NULL, NULL));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_readings_settle_the_types),
        cmocka_unit_test(a_child_outlives_its_array_and_a_stream_may_be_left),
        cmocka_unit_test(a_late_failure_ends_the_stream_and_the_write),
        cmocka_unit_test(progress_can_cancel),
        cmocka_unit_test(calls_run_side_by_side),
        cmocka_unit_test(an_outside_edge_that_declines_is_routed_around),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
