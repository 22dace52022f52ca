/* Gives an input to one of our parsers, through the library's public calls wherever they reach it.
 * The first byte of an input chooses among the target's options, and the second how the rows are
 * written. seeds.py has the same order. */
#include <cjson/cJSON.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/base.h"
#include "lib/into.h"
#include "tests/fuzz/fuzz.h"

/* A few honest bytes can stand for billions of rows, so a call is cancelled after these. */
#define ENOUGH_ROWS 20000
#define PART_MARK "\n--part--\n"

typedef struct trial {
    const char *data; /* has a NUL after it */
    size_t size;
    cJSON *options;
    into_context context;
} trial;

typedef struct target {
    const char *name;
    bool (*run)(trial *self);
    const char *variants[12]; /* options, as JSON with ' for " */
} target;

static const char table[] =
    "{'i':1,'f':1.5,'d':99999999999999999.99,'s':'a, é','b':true,'t':'2024-02-29T13:45:00.5',"
    "'z':'2024-03-31T01:00:00Z','day':'1969-12-31','l':[1,null,3],'w':['x',''],'o':{'a':1}}\n"
    "{'i':-70000,'f':-1e300,'d':-0.01,'s':'','b':false,'t':'0001-01-01T00:00:00',"
    "'z':'9999-12-31T23:59:59Z','day':'9999-12-31','l':[],'w':[null],'o':{'a':null}}\n"
    "{'i':0,'s':'12'}\n{}\n";

static const target *chosen;
static int source_file;
static int result_file;
static int rejects_file;
static int folder = -1;
static char folder_path[] = "/tmp/into-fuzz-XXXXXX";

static void require(bool holds, const char *what) {
    if (holds)
        return;
    fprintf(stderr, "fuzz: %s\n", what);
    abort();
}

static char *with_quotes(const char *text) {
    char *copy = strdup(text);
    require(copy, "no memory");
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

static void fill(int file, const char *data, size_t size) {
    require(!ftruncate(file, 0) && pwrite(file, data, size, 0) == (ssize_t)size &&
                !lseek(file, 0, SEEK_SET),
            "cannot write a scratch file");
}

static void stop_at_enough(void *cancel, uint64_t rows, double fraction) {
    (void)fraction;
    *(int *)cancel |= rows > ENOUGH_ROWS;
}

/* A `to` of NULL makes `from` a plan. */
static bool perform(trial *self, const char *from, const char *to) {
    char *options = cJSON_PrintUnformatted(self->options);
    char *answer = NULL;
    fill(result_file, "", 0);
    bool done = to ? into_convert(from, to, options, &self->context, &answer)
                   : into_run(from, options, &self->context, &answer);
    cJSON *parsed = cJSON_Parse(answer);
    require(parsed, "the answer is not JSON");
    const char *detail = cJSON_GetStringValue(cJSON_GetObjectItem(parsed, "detail"));
    require(done || (detail && *detail), "a refusal gives no cause");
    cJSON_Delete(parsed);
    into_free(answer);
    free(options);
    return done;
}

static bool run_file(trial *self) {
    fill(source_file, self->data, self->size);
    return perform(self, "-", "-");
}

/* The layout is the first line. */
static bool run_records(trial *self) {
    size_t size = strcspn(self->data, "\n");
    char *layout = strndup(self->data, size);
    cJSON_AddStringToObject(self->options, "struct", layout);
    free(layout);
    size += size < self->size;
    fill(source_file, self->data + size, self->size - size);
    return perform(self, "-", "-");
}

/* Our own reader of rows gets only the stretches between a page's first and last. */
static bool run_html(trial *self) {
    char *page = NULL;
    int size = asprintf(&page, "<table><tr><th>a<th>b<tr><td>%65480s<tr><td>%99s%s<tr><td>%66000s",
                        "", "", self->data, "");
    require(size > 0, "no memory");
    fill(source_file, page, (size_t)size);
    free(page);
    return perform(self, "-", "-");
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *walk) {
    (void)about, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void) {
    nftw(folder_path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void make_folder(void) {
    static const char *const names[] = {"t",   "t/a",      "t/a/meta", "t/a/data",
                                        "t/b", "t/b/meta", "t/b/data"};
    require(mkdtemp(folder_path) && !atexit(remove_folder), "cannot make a folder");
    folder = open(folder_path, O_PATH | O_DIRECTORY);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        require(!mkdirat(folder, names[i], 0700), "cannot make a folder");
}

/* The input holds these files, with PART_MARK between them. The call's root is their folder. */
static bool run_bcolz(trial *self) {
    static const char *const names[] = {"t/__rootdirs__",   "t/a/meta/sizes",  "t/a/meta/storage",
                                        "t/a/data/__0.blp", "t/b/meta/sizes",  "t/b/meta/storage",
                                        "t/b/data/__0.blp", "t/b/data/__1.blp"};
    if (folder < 0)
        make_folder();
    const char *at = self->data;
    const char *end = at + self->size;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *mark = memmem(at, (size_t)(end - at), PART_MARK, strlen(PART_MARK));
        int file = openat(folder, names[i], O_WRONLY | O_CREAT, 0600);
        fill(file, at, (size_t)((mark ? mark : end) - at));
        close(file);
        at = mark ? mark + strlen(PART_MARK) : end;
    }
    self->context.root = folder;
    return perform(self, strncmp(self->data, "lone", 4) ? "t" : "t/a", "-");
}

static bool run_copy(trial *self) {
    return fuzz_copy(self->data, self->size);
}

static bool run_on_table(trial *self, const char *from, const char *to) {
    char *rows = with_quotes(table);
    fill(source_file, rows, strlen(rows));
    free(rows);
    return perform(self, from, to);
}

static bool run_uri(trial *self) {
    cJSON_DeleteItemFromObject(self->options, "to");
    cJSON_DeleteItemFromObject(self->options, "non-finite");
    self->context.connections = "{\"shop\": {\"uri\": \"postgresql://u:secret@db.invalid/shop\"},"
                                "\"lake\": {\"uri\": \"s3://lake/top/\"}}";
    bool as_source = run_on_table(self, self->data, "csv://-");
    return run_on_table(self, "jsonl://-", self->data) || as_source;
}

/* The option that has no value yet gets the input. */
static bool run_expression(trial *self) {
    require(cJSON_SetValuestring(self->options->child, self->data), "no memory");
    return run_on_table(self, "jsonl://-", "-");
}

static bool run_plan(trial *self) {
    cJSON_DeleteItemFromObject(self->options, "to");
    return run_on_table(self, self->data, NULL);
}

#define TABLE_TYPES "'type':['t=timestamp[us]','z=timestamp[s,UTC]','day=date']"

static const target targets[] = {
    {"csv",
     run_file,
     {"{'from':'csv'}", "{'from':'tsv'}", "{'from':'csv','simd':'portable'}",
      "{'from':'csv','simd':'avx2','from-header':false}", "{'from':'csv','encoding':'utf-16'}",
      "{'from':'csv','from-delimiter':';','decimal':'comma','date-order':'dmy','escape':'\\\\'}",
      "{'from':'csv','rejects':'-','type':['a=int8','b=list<date>']}",
      "{'from':'csv','from-date-format':'%d/%b/%Y %H:%M:%S.%f %z','trim':true,'skip-rows':1}"}},
    {"json",
     run_file,
     {"{'from':'json'}", "{'from':'jsonl'}", "{'from':'jsonl','simd':'portable','flatten':true}",
      "{'from':'jsonl','rejects':'-','type':['a=decimal(9,2)','b=map<string,timestamp[ms]>']}"}},
    {"parquet",
     run_file,
     {"{'from':'parquet'}", "{'from':'parquet','simd':'portable'}",
      "{'from':'parquet','where':'a > 3'}"}},
    {"arrow", run_file, {"{'from':'arrow'}", "{'from':'arrows'}"}},
    /* An array of objects is a header, which seeds.py keeps short, and a pickle. */
    {"pickle", run_file, {"{'from':'npy'}"}},
    {"npy", run_file, {"{'from':'npy'}"}},
    {"bcolz", run_bcolz, {"{'from':'bcolz'}"}},
    {"copy", run_copy, {"{}"}},
    {"uri", run_uri, {"{}"}},
    {"expression",
     run_expression,
     {"{'add':''," TABLE_TYPES "}", "{'where':''," TABLE_TYPES "}", "{'type':''}"}},
    {"plan", run_plan, {"{}"}},
    {"xlsx", run_file, {"{'from':'xlsx'}"}},
    {"html", run_html, {"{'from':'html'}"}},
    {"zip", run_file, {"{'from':'csv.zip'}", "{'from':'csv.gz'}"}},
    {"fixed", run_file, {"{'from':'fixed'}", "{'from':'lines'}"}},
    {"bson", run_file, {"{'from':'bson'}", "{'from':'bson','json-mode':'canonical'}"}},
    {"records", run_records, {"{'from':'records'}"}},
};

/* libFuzzer puts the C++ library before the sanitizer's, where it hides only `new` and `delete`. */
const char *sanitizer_options(void) __asm__("__asan_default_options");
const char *sanitizer_options(void) {
    return "verify_asan_link_order=0:handle_abort=1";
}

/* The calls are confined already. Should that ever fail, the attempt to reach a host becomes a
 * finding, and goes nowhere. */
static void forbid_connections(void) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_connect, 4, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sendto, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sendmsg, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sendmmsg, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
    };
    struct sock_fprog filter = {COUNT_OF(steps), steps};
    require(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
                !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter),
            "cannot forbid connections");
}

static void report_connection(int signal_number) {
    (void)signal_number;
    abort();
}

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    static const char prefix[] = "--target=";
    for (int i = 1; i < *count; i++)
        for (size_t j = 0; j < COUNT_OF(targets); j++)
            if (!strncmp((*arguments)[i], prefix, strlen(prefix)) &&
                !strcmp((*arguments)[i] + strlen(prefix), targets[j].name))
                chosen = &targets[j];
    if (!chosen) {
        fprintf(stderr, "fuzz: name a target with %sNAME\n", prefix);
        exit(2);
    }
    source_file = memfd_create("source", 0);
    result_file = memfd_create("result", 0);
    rejects_file = memfd_create("rejects", 0);
    signal(SIGSYS, report_connection);
    forbid_connections();
    return 0;
}

static cJSON *choose_options(uint8_t variant, uint8_t writer) {
    static const char *const writers[] = {"jsonl", "csv", "arrows", "parquet"};
    size_t count = 1;
    while (count < COUNT_OF(chosen->variants) && chosen->variants[count])
        count++;
    char *text = with_quotes(chosen->variants[variant % count]);
    cJSON *options = cJSON_Parse(text);
    free(text);
    cJSON_AddStringToObject(options, "to", writers[writer % COUNT_OF(writers)]);
    cJSON_AddStringToObject(options, "memory", "32M");
    cJSON_AddStringToObject(options, "non-finite", "string");
    return options;
}

bool fuzz_try(const uint8_t *data, size_t size) {
    if (size < 2)
        return false;
    int cancel = 0;
    char *copy = calloc(size - 1, 1);
    require(copy, "no memory");
    trial self = {memcpy(copy, data + 2, size - 2),
                  size - 2,
                  choose_options(data[0], data[1]),
                  {INTO_ROOT_NOWHERE, source_file, result_file, .output_is_scratch = true,
                   .most_threads = 1, .most_memory_bytes = 32 * MIB, .cancel = &cancel,
                   .progress = stop_at_enough, .progress_argument = &cancel,
                   .rejects = rejects_file}};
    bool taken = chosen->run(&self);
    cJSON_Delete(self.options);
    free(copy);
    return taken;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    (void)fuzz_try(data, size);
    return 0;
}
