/* Prints the columns of any source, and counts its rows in bounded memory.
 *
 *     cc count_rows.c $(pkg-config --cflags --libs into) -o count_rows */
#include <into.h>
#include <stdio.h>

int main(int count, char **words) {
    struct ArrowArrayStream rows;
    struct ArrowSchema schema;
    struct ArrowArray some;
    char *problem;
    if (count != 2) {
        fprintf(stderr, "usage: count_rows SOURCE\n");
        return 2;
    }
    if (!into_read(words[1], NULL, NULL, &rows, &problem)) {
        fprintf(stderr, "%s\n", problem ? problem : "no memory");
        into_free(problem);
        return 1;
    }
    int failure = rows.get_schema(&rows, &schema);
    if (!failure) {
        for (int64_t i = 0; i < schema.n_children; i++)
            printf("%s: %s\n", schema.children[i]->name, schema.children[i]->format);
        schema.release(&schema);
    }
    long long row_count = 0;
    while (!failure && !(failure = rows.get_next(&rows, &some)) && some.release) {
        row_count += some.length;
        some.release(&some);
    }
    if (failure)
        fprintf(stderr, "%s\n", rows.get_last_error(&rows));
    else
        printf("%lld rows\n", row_count);
    rows.release(&rows);
    return failure != 0;
}
