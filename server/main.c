#include <errno.h>
#include <malloc.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/into.h"
#include "server/log.h"
#include "server/service.h"

enum {
    EXIT_USAGE = 2,
    CONNECTION_BYTES = 256 << 10,
    STACK_BYTES = 1 << 20,
    /* How long clients have to take their last answers. */
    PARTING_MILLISECONDS = 1000
};

static bool bind_patiently(int listener, const struct addrinfo *to) {
    for (int count = 0; bind(listener, to->ai_addr, to->ai_addrlen) != 0;)
        if (!worth_another_try(EADDRINUSE, &count))
            return false;
    return true;
}

static status open_listener(const char *address, int *listener, error *err) {
    const char *colon = strrchr(address, ':');
    bool bracketed = *address == '[';
    char host[256];
    struct addrinfo *found = NULL;
    if (colon)
        snprintf(host, sizeof host, "%.*s", (int)(colon - address) - 2 * bracketed,
                 address + bracketed);
    if (!colon || !colon[1] || strtoul(colon + 1, NULL, 10) > UINT16_MAX ||
        getaddrinfo(host, colon + 1,
                    &(struct addrinfo){.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM},
                    &found) != 0)
        return FAIL(err, STATUS_USAGE, "--listen takes HOST:PORT, not '%s'", address);
    *listener = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool listening = *listener >= 0 &&
                     !setsockopt(*listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) &&
                     bind_patiently(*listener, found) && !listen(*listener, SOMAXCONN);
    status result = listening ? STATUS_OK : FAIL_SYSTEM(err, "cannot listen on %s", address);
    freeaddrinfo(found);
    return result;
}

static void find_port(int listener, char port[NI_MAXSERV]) {
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    if (!getsockname(listener, (struct sockaddr *)&bound, &size))
        getnameinfo((struct sockaddr *)&bound, size, NULL, 0, port, NI_MAXSERV, NI_NUMERICSERV);
}

static void announce(const settings *with, const char *port) {
    if (*with->token.path)
        log_say(with, LOG_INFO, "start", "the token is in %s", with->token.path);
    if (!is_loopback(with->listen) && !with->certificate)
        log_say(with, LOG_WARNING, "start",
                "this is plain HTTP; beyond a trusted network, add --tls-cert and --tls-key");
    log_say(with, LOG_INFO, "start", "listening on http%s://%.*s:%s", with->certificate ? "s" : "",
            (int)(strrchr(with->listen, ':') - with->listen), with->listen, port);
}

/* Without --state, jobs go with the port. One that was picked by chance will not come again. */
static status open_jobs(service *self, const char *port, error *err) {
    const settings *with = &self->settings;
    char name[NI_MAXSERV + 8];
    char path[PATH_MAX];
    snprintf(name, sizeof name, "jobs-%s", port);
    status result = STATUS_OK;
    if (with->state_path)
        snprintf(path, sizeof path, "%s", with->state_path);
    else if (!strtoul(strrchr(with->listen, ':') + 1, NULL, 10))
        snprintf(path, sizeof path, "%s/jobs", self->spool.path);
    else if (!user_state_path(name, path))
        result = FAIL(err, STATUS_MISSING, "there is no home folder");
    if (!result)
        result = jobs_open(&self->jobs, path, err);
    if (!result)
        return jobs_start(&self->jobs, err);
    if (with->state_path)
        return result;
    log_say(with, LOG_WARNING, "start", "there will be no jobs without --state FOLDER: %s%s%s",
            err->place, *err->place ? ": " : "", err->cause);
    *err = (error){0};
    return STATUS_OK;
}

static struct MHD_Daemon *start_server(service *self, int listener) {
    const settings *with = &self->settings;
    struct MHD_OptionItem secure[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, with->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, with->private_key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END}};
    return MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
            (with->certificate ? MHD_USE_TLS : 0),
        0, NULL, NULL, service_answer, self, MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_NOTIFY_COMPLETED, service_complete, self, MHD_OPTION_NOTIFY_CONNECTION,
        service_connect, self, MHD_OPTION_CONNECTION_LIMIT, (unsigned)with->most_connections,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)with->idle_seconds,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES, MHD_OPTION_THREAD_STACK_SIZE,
        (size_t)STACK_BYTES, MHD_OPTION_ARRAY,
        with->certificate ? secure : secure + COUNT_OF(secure) - 1, MHD_OPTION_END);
}

/* Does the housekeeping until a signal comes, or the time is up, or there is no more work. */
static void keep_house(service *self, const sigset_t *endings, int64_t milliseconds) {
    bool waits_for_work = milliseconds >= 0;
    for (int64_t end = clock_milliseconds() + milliseconds;
         !waits_for_work ||
         (clock_milliseconds() < end && (self->exchange_count || self->jobs.running_count));) {
        if (sigtimedwait(endings, NULL,
                         &(struct timespec){0, (waits_for_work ? 10 : 500) * 1000000L}) > 0)
            return;
        clients_cut_slow(&self->clients);
        workspaces_expire(&self->workspaces, false);
        jobs_expire(&self->jobs);
    }
}

/* It goes on listening while it drains, so that health checks and polls of jobs get answers. */
static void run_until_signal(service *self, const sigset_t *endings) {
    keep_house(self, endings, -1);
    self->draining = true;
    jobs_drain(&self->jobs);
    log_say(&self->settings, LOG_INFO, "drain", "stopping once the work under way is done");
    keep_house(self, endings, (int64_t)self->settings.drain_seconds * 1000);
    /* What is still under way is cancelled, and leaves its target as it was. Jobs stay queued. */
    self->pool.stopping = true;
    keep_house(self, endings, PARTING_MILLISECONDS);
}

static status start_and_run(service *self, int *listener, const sigset_t *endings, error *err) {
    settings *with = &self->settings;
    char port[NI_MAXSERV] = "";
    TRY(settings_apply(with, err));
    TRY(open_listener(with->listen, listener, err));
    find_port(*listener, port);
    TRY(spool_open(&self->spool, with, err));
    TRY(pool_open(&self->pool, with, &self->spool, err));
    TRY(open_jobs(self, port, err));
    struct MHD_Daemon *server = start_server(self, *listener);
    *listener = -1;
    if (!server)
        return FAIL(err, STATUS_IO, "cannot start the HTTP server%s",
                    with->certificate ? "; are the certificate and its key a pair, in PEM?" : "");
    announce(with, port);
    run_until_signal(self, endings);
    MHD_stop_daemon(server);
    return STATUS_OK;
}

static status serve(service *self, error *err) {
    /* Threads and workers inherit all of this, so the signals come only to keep_house(). */
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    /* Small blocks that are kept apart would be merged again for each request. */
    mallopt(M_MXFAST, 0);
    /* A line of the log is then one write, whatever its length. */
    setvbuf(stderr, NULL, _IOLBF, 0);

    self->clients = (clients){&self->settings, PTHREAD_MUTEX_INITIALIZER};
    self->workspaces = (workspaces){PTHREAD_MUTEX_INITIALIZER};
    self->jobs = (jobs){&self->settings, &self->pool, &self->spool, &self->metrics, .folder = -1};
    int listener = -1;
    status result = start_and_run(self, &listener, &endings, err);
    self->pool.stopping = true;
    jobs_stop(&self->jobs);
    jobs_close(&self->jobs);
    pool_close(&self->pool);
    workspaces_expire(&self->workspaces, true);
    spool_close(&self->spool);
    descriptor_close(&listener);
    return result;
}

int main(int count, char **words) {
    if (count == 2 && !strcmp(words[1], WORKER_FLAG))
        return worker_main();
    service *self = calloc(1, sizeof *self);
    if (!self)
        return EXIT_FAILURE;
    error err = {0};
    status result = settings_read(&self->settings, words + (count > 0), &err);
    const char *style = option_text(&self->settings.given, "manual", NULL);
    if (!result && (style || option_flag(&self->settings.given, "help", false)))
        settings_print_help(style);
    else if (!result && option_flag(&self->settings.given, "version", false))
        printf("intod %s\n", into_version());
    else if (!result)
        result = serve(self, &err);
    settings_release(&self->settings);
    free(self);
    if (result)
        fprintf(stderr, "intod: %s%s%s%s%s\n", err.place, *err.place ? ": " : "", err.cause,
                *err.hint ? "\n" : "", err.hint);
    return !result ? EXIT_SUCCESS : result == STATUS_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}
