#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/progress.h"
#include "cli/show.h"
#include "converters/registry.h"
#include "lib/answer.h"
#include "lib/call.h"
#include "lib/report.h"
#include "lib/uri.h"

enum {
    EXIT_USAGE = 2
};

static volatile sig_atomic_t caught_signal;

static void catch_signal(int number) {
    caught_signal = number;
}

/* The run notices, removes what it staged, and returns. Signals that were ignored stay so. */
static void catch_interruptions(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction before;
        if (!sigaction(numbers[i], NULL, &before) && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = catch_signal}, NULL);
    }
}

static bool is_summarised(const subcommand *what) {
    return what->show == show_conversion || what->show == show_script || what->show == show_plan;
}

static bool changes_target(const subcommand *what) {
    return is_summarised(what) || !strcmp(what->call, "drop");
}

static status perform(const invocation *asked, bool writes_stream, cJSON **answer, bool *succeeded,
                      error *err) {
    progress_bar bar = {0};
    into_context context = {.root = INTO_ROOT_ANYWHERE,
                            .input = STDIN_FILENO,
                            .output = STDOUT_FILENO,
                            .cancel = &caught_signal};
    if (isatty(STDERR_FILENO) && !option_flag(&asked->own, "quiet", false) &&
        !(writes_stream && isatty(STDOUT_FILENO))) {
        context.progress = progress_update;
        context.progress_argument = &bar;
    }
    context.server = option_text(&asked->own, "server", getenv("INTO_SERVER"));
    /* Only a run into a file or store has anything to clean up, or one with a query that would go
     * on at its owner's cost. */
    if (!writes_stream || !strncmp(member_text(asked->request, "source"), "athena:", 7))
        catch_interruptions();
    char *text = NULL;
    *succeeded = call_perform(
        &(call){asked->what->call, asked->request, &context, .own = &asked->own}, &text);
    progress_erase(&bar);
    *answer = answer_parse(text);
    into_free(text);
    if (*answer || !*succeeded || !changes_target(asked->what))
        return *answer ? STATUS_OK : FAIL_MEMORY(err);
    /* To call it a failure would have the caller append the rows again. */
    fputs("into: it is done, but there was no memory left for the report\n", stderr);
    return STATUS_OK;
}

static void print_json(const cJSON *answer, FILE *to) {
    char *text = answer_print(answer, true);
    if (text)
        fprintf(to, "%s\n", text);
    cJSON_free(text);
}

static int conclude(const invocation *asked, const cJSON *answer, bool succeeded,
                    bool writes_stream) {
    bool as_json = option_flag(&asked->own, "json", false);
    bool quiet = option_flag(&asked->own, "quiet", false);
    const cJSON *target;
    cJSON_ArrayForEach(target, cJSON_GetObjectItemCaseSensitive(answer, "targets")) {
        writes_stream |= !strcmp(member_text(target, "target"), "standard output");
    }
    /* Standard output may be taken by the data. */
    if (as_json)
        print_json(answer, writes_stream ? stderr : stdout);
    if (!succeeded) {
        if (!as_json || !writes_stream)
            show_problem(answer);
        return strstr(member_text(answer, "type"), status_name(STATUS_USAGE)) ? EXIT_USAGE
                                                                              : EXIT_FAILURE;
    }
    if (!as_json && !quiet)
        show_notes(answer);
    if (answer && !as_json && asked->what->show &&
        !(is_summarised(asked->what) && (quiet || writes_stream)))
        asked->what->show(answer, option_flag(&asked->own, "dot", false));
    return EXIT_SUCCESS;
}

static int run_command(char **words) {
    graph known = {0};
    invocation asked = {0};
    error err = {0};
    cJSON *answer = NULL;
    bool succeeded = false;
    status result = registry_fill(&known, &err);
    if (!result)
        result = arguments_read(&known, words, &asked, &err);
    int exit_status = EXIT_SUCCESS;
    if (!result && !asked.what) {
        if (option_flag(&asked.own, "help", false))
            help_print(&known, option_text(&asked.own, "manual", NULL));
        else
            printf("into %s\n", into_version());
    } else {
        bool writes_stream =
            !result && (!strcmp(asked.what->call, "convert") || !strcmp(asked.what->call, "sql")) &&
            uri_is_stream(member_text(asked.request, "target"));
        if (!result)
            result = perform(&asked, writes_stream, &answer, &succeeded, &err);
        if (result)
            answer = report_problem(&err);
        exit_status = conclude(&asked, answer, !result && succeeded, writes_stream);
    }
    cJSON_Delete(answer);
    invocation_release(&asked);
    return exit_status;
}

int main(int count, char **words) {
    /* A limit on file size is then an error like a full disk, after which we clean up. */
    signal(SIGXFSZ, SIG_IGN);
    /* A whole database keeps a staged file open for each table. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    int exit_status = run_command(words + (count > 0));
    if (fflush(stdout) != 0 && exit_status == EXIT_SUCCESS) {
        perror("into: cannot write to standard output");
        exit_status = EXIT_FAILURE;
    }
    /* Dying of the signal tells a shell to stop its script as well. */
    if (caught_signal && exit_status != EXIT_SUCCESS) {
        signal(caught_signal, SIG_DFL);
        raise(caught_signal);
    }
    return exit_status;
}
