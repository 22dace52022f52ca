/* `--engine spark`: splits and commits here, and has spark_driver.py run the steps between. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "converters/folder/paths.h"
#include "graph/store.h"
#include "lib/split/split.h"
#include "lib/split/steps.h"

/* The driver prints this before the problem document of a step that has failed. */
#define PROBLEM_MARK "into-problem: "
#define KEPT_OUTPUT_BYTES (64 * KIB)
#define WAIT_MILLISECONDS 100

typedef struct submission {
    manifest manifest;
    const cJSON *given; /* the request's options */
    name_list words;
    name_list variables;
    buffer output; /* the end of what the driver has printed */
} submission;

bool split_wants_spark(const cJSON *document) {
    return !strcmp(json_text(json_member(document, "options"), "engine", ""), "spark");
}

/* The last value counts, as with any option. */
static const char *option_of(const submission *self, const char *name) {
    const char *found = NULL;
    for (const cJSON *each = self->given->child; each; each = each->next)
        found = option_is_among(each, name) ? cJSON_GetStringValue(each) : found;
    return found;
}

/* Takes over `word`, which is NULL for want of memory. */
static status add_owned(name_list *list, char *word, error *err) {
    status result = word ? name_list_add(list, word, err) : FAIL_MEMORY(err);
    memory_free(word);
    return result;
}

static status add_json(name_list *list, const char *start, const cJSON *value, error *err) {
    char *text = cJSON_IsString(value) ? NULL : cJSON_PrintUnformatted(value);
    const char *shown = cJSON_IsString(value) ? value->valuestring : text;
    status result = add_owned(list, shown ? memory_format("%s%s", start, shown) : NULL, err);
    cJSON_free(text);
    return result;
}

static status add_spark_words(submission *self, error *err) {
    const char *home = getenv("SPARK_HOME");
    name_list *words = &self->words;
    TRY(add_owned(words,
                  home && *home ? memory_format("%s/bin/spark-submit", home)
                                : memory_copy_text("spark-submit"),
                  err));
    TRY(add_owned(words, memory_format("--master=%s", option_of(self, "master")), err));
    /* The driver needs this process's folder and variables. */
    TRY(name_list_add(words, "--deploy-mode=client", err));
    TRY(name_list_add(words, "--conf=spark.app.name=into", err));
    TRY(name_list_add(words, "--conf=spark.log.level=WARN", err));
    for (const cJSON *each = self->given->child; each; each = each->next) {
        if (!option_is_among(each, "spark-conf"))
            continue;
        for (const cJSON *item = cJSON_IsArray(each) ? each->child : each; item;
             item = item == each ? NULL : item->next)
            TRY(add_json(words, "--conf=", item, err));
    }
    return STATUS_OK;
}

static status add_driver_words(submission *self, error *err) {
    const manifest *from = &self->manifest;
    name_list *words = &self->words;
    char path[PATH_MAX];
    if (!module_path("spark_driver", ".py", path))
        return FAIL(err, STATUS_UNIMPLEMENTED,
                    "spark_driver.py is not installed among into's modules");
    TRY(name_list_add(words, path, err));
    TRY(add_owned(words, memory_format("--work=%s", from->work.place.location), err));
    TRY(add_owned(words, memory_format("--splits=%zu", from->count), err));
    if (manifest_surveys(from))
        TRY(name_list_add(words, "--surveys", err));
    /* A program that only uses the library is no `into`. */
    bool is_command = realpath("/proc/self/exe", path) && !strcmp(last_name(path), "into");
    TRY(add_owned(words, memory_format("--program=%s", is_command ? path : "into"), err));
    if (option_of(self, "executor-program"))
        TRY(add_owned(words,
                      memory_format("--executor-program=%s", option_of(self, "executor-program")),
                      err));
    const options *own = &from->whole->general;
    for (size_t i = 0; i < own->count; i++)
        TRY(add_owned(words,
                      memory_format("--option=--%s=%s", own->items[i].name, own->items[i].value),
                      err));
    return STATUS_OK;
}

/* Spark shows its command line and its settings, but not the driver's environment. */
static status add_variables(submission *self, error *err) {
    for (char **each = environ; *each; each++)
        if (!starts_with(*each, SECRETS_VARIABLE "="))
            TRY(name_list_add(&self->variables, *each, err));
    return add_json(&self->variables, SECRETS_VARIABLE "=", self->manifest.secrets, err);
}

static char **copy_with_end(const name_list *list) {
    char **copy = memory_new(list->count + 1, sizeof *copy);
    return copy ? memcpy(copy, list->names, list->count * sizeof *copy) : NULL;
}

static status start_driver(const submission *self, int output_end, pid_t *child, error *err) {
    char **words = copy_with_end(&self->words);
    char **variables = copy_with_end(&self->variables);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output_end, STDOUT_FILENO);
    int failure =
        words && variables ? posix_spawnp(child, *words, &actions, NULL, words, variables) : ENOMEM;
    posix_spawn_file_actions_destroy(&actions);
    memory_free(words);
    memory_free(variables);
    if (!failure)
        return STATUS_OK;
    error_hint(err, "Install Spark, and put spark-submit on PATH or set SPARK_HOME.");
    errno = failure;
    return FAIL_SYSTEM(err, "cannot run %s", self->words.names[0]);
}

/* Keeps the end of the output until the child has ended, which it asks for if the job is stopped.
 */
static int follow_driver(submission *self, int descriptor, pid_t child) {
    int ending = -1;
    for (bool has_ended = false, is_stopped = false;;) {
        char block[4 * KIB];
        bool is_ready =
            poll(&(struct pollfd){descriptor, POLLIN}, 1, has_ended ? 0 : WAIT_MILLISECONDS) > 0;
        ssize_t size = is_ready ? read(descriptor, block, sizeof block) : 0;
        buffer *kept = &self->output;
        if (kept->size > 2 * KEPT_OUTPUT_BYTES) {
            memmove(kept->data, kept->data + kept->size - KEPT_OUTPUT_BYTES, KEPT_OUTPUT_BYTES);
            kept->size = KEPT_OUTPUT_BYTES;
        }
        buffer_append(kept, block, (size_t)LARGER(size, 0));
        if (has_ended && size <= 0)
            return ending;
        if (is_ready && !size)
            descriptor = -1;
        if (!has_ended && !is_stopped &&
            (is_stopped = job_check(&self->manifest.whole->job, &(error){0})))
            kill(child, SIGTERM);
        has_ended = has_ended || waitpid(child, &ending, WNOHANG);
    }
}

static status explain(submission *self, error *err) {
    buffer *kept = &self->output;
    while (kept->size && kept->data[kept->size - 1] == '\n')
        kept->size--;
    const char *text = buffer_text(kept);
    const char *mark = strstr(text, PROBLEM_MARK);
    cJSON *problem = mark ? cJSON_Parse(mark + strlen(PROBLEM_MARK)) : NULL;
    const char *last = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    if (!problem)
        return FAIL(err, STATUS_IO, "Spark has failed%s%.600s", *last ? ": " : "", last);
    status code = STATUS_IO;
    for (status each = STATUS_USAGE; each <= STATUS_UNIMPLEMENTED; each++)
        code = ends_with(json_text(problem, "type", ""), status_name(each)) ? each : code;
    error_set(err, code, "%s", json_text(problem, "detail", ""));
    error_hint(err, "%s", json_text(problem, "hint", ""));
    snprintf(err->excerpt, sizeof err->excerpt, "%s", json_text(problem, "excerpt", ""));
    cJSON_Delete(problem);
    return code;
}

static status submit(submission *self, error *err) {
    int ends[2];
    pid_t child = 0;
    TRY(add_spark_words(self, err));
    TRY(add_driver_words(self, err));
    TRY(add_variables(self, err));
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL_SYSTEM(err, "cannot make a pipe");
    status result = start_driver(self, ends[1], &child, err);
    close(ends[1]);
    int ending = result ? 0 : follow_driver(self, ends[0], child);
    close(ends[0]);
    TRY(result);
    TRY(job_check(&self->manifest.whole->job, err));
    return ending ? explain(self, err) : STATUS_OK;
}

static status begin(submission *self, const cJSON *document, error *err) {
    TRY(manifest_start(&self->manifest, document, err));
    if (!option_of(self, "master"))
        return FAIL(err, STATUS_USAGE, "--engine spark needs --master URL");
    cJSON *rest = cJSON_Duplicate(document, true);
    cJSON *kept = cJSON_CreateObject();
    for (const cJSON *each = self->given->child; each; each = each->next)
        if (!option_is_among(each, "engine " SPARK_OPTIONS))
            option_copy(kept, each);
    if (!cJSON_ReplaceItemInObjectCaseSensitive(rest, "options", kept))
        cJSON_Delete(kept);
    status result = rest ? manifest_write(&self->manifest, rest, option_of(self, "work"), err)
                         : FAIL_MEMORY(err);
    cJSON_Delete(rest);
    return result;
}

status split_on_spark(request *whole, const cJSON *document, const into_context *context,
                      cJSON *out, error *err) {
    submission self = {{whole, context}, json_member(document, "options")};
    manifest *made = &self.manifest;
    status result = begin(&self, document, err);
    bool has_staged = !result;
    if (!result && made->count)
        result = submit(&self, err);
    if (!result)
        result = step_commit(made, document, out, err);
    if (result && has_staged) {
        whole->job.cancel = NULL;
        if (work_clear(&made->work, &(error){0}))
            error_hint(err, "`into clear %.250s` deletes what is staged.", made->work.place.label);
    }
    name_list_release(&self.words);
    name_list_release(&self.variables);
    buffer_release(&self.output);
    manifest_release(made);
    return result;
}
