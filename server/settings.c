#include "server/settings.h"

#include <cjson/cJSON.h>
#include <ctype.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "converters/registry.h"
#include "lib/into.h"
#include "lib/manual/manual.h"
#include "server/system.h"

#define GIB ((uint64_t)1 << 30)
#define DAY_SECONDS 86400
#define LIMIT_SECONDS (3650 * DAY_SECONDS)

typedef struct setting {
    option_spec spec;
    /* For a number: where it goes, and what it may be. */
    size_t offset;
    uint64_t otherwise;
    uint64_t least;
    uint64_t most;
    bool per_core; /* of `otherwise` */
} setting;

#define AT(member) offsetof(settings, member)

static const setting table[] = {
    {{"listen", OPTION_TEXT, "HOST:PORT",
      "where to listen (127.0.0.1:8642; port 0 picks a free one)"}},
    {{"root", OPTION_TEXT, "FOLDER",
      "the only files that requests may name; without it, only uploads"}},
    {{"allow", OPTION_TEXT, "HOST[:PORT]",
      "a host, or *.DOMAIN, that requests may reach; may be repeated", .repeats = true}},
    {{"connections", OPTION_TEXT, "FILE", "named connections, which callers use as @NAME"}},
    {{"token-file", OPTION_TEXT, "FILE",
      "the bearer token ($INTO_TOKEN, or one that is made and stored)"}},
    {{"read-token-file", OPTION_TEXT, "FILE",
      "a token that can change nothing ($INTO_READ_TOKEN)"}},
    {{"tls-cert", OPTION_TEXT, "FILE", "speak HTTPS, with this chain of certificates in PEM"}},
    {{"tls-key", OPTION_TEXT, "FILE", "and its private key"}},
    {{"spool", OPTION_TEXT, "FOLDER", "where uploads and results wait ($TMPDIR)"}},
    {{"state", OPTION_TEXT, "FOLDER", "where jobs are kept (~/.local/state/into/jobs-PORT)"}},
    {{"job-key-file", OPTION_TEXT, "FILE",
      "the secret that stored requests are encrypted with (the token)"}},
    {{"max-upload", OPTION_SIZE, "SIZE", "the largest upload (64G)"},
     AT(most_upload_bytes),
     64 * GIB,
     0,
     INT64_MAX},
    {{"max-spool", OPTION_SIZE, "SIZE", "uploads, results and scratch files together (256G)"},
     AT(most_spool_bytes),
     256 * GIB,
     1,
     INT64_MAX},
    {{"max-memory", OPTION_SIZE, "SIZE", "the most that a request may ask for as its memory (1G)"},
     AT(most_memory_bytes),
     GIB,
     16 * MIB,
     INT64_MAX / 4},
    {{"max-running", OPTION_COUNT, "N",
      "large conversions at once; others wait (two for each core)"},
     AT(most_running),
     2,
     1,
     4096,
     true},
    {{"max-waiting", OPTION_COUNT, "N",
      "requests that may wait, of the small and of the large (512)"},
     AT(most_waiting),
     512,
     0,
     1000000},
    {{"max-connections", OPTION_COUNT, "N", "connections at once (1024)"},
     AT(most_connections),
     1024,
     1,
     1000000},
    {{"max-jobs", OPTION_COUNT, "N", "jobs at once; others wait (one for each core)"},
     AT(most_jobs),
     1,
     1,
     4096,
     true},
    {{"max-queued-jobs", OPTION_COUNT, "N", "jobs that may be unfinished (10000)"},
     AT(most_queued_jobs),
     10000,
     0,
     INT32_MAX},
    {{"time-limit", OPTION_COUNT, "SECONDS", "for the conversion of one request (3600)"},
     AT(request_seconds),
     3600,
     1,
     LIMIT_SECONDS},
    {{"job-time-limit", OPTION_COUNT, "SECONDS", "for one attempt at a job (86400)"},
     AT(job_seconds),
     DAY_SECONDS,
     1,
     LIMIT_SECONDS},
    {{"idle-timeout", OPTION_COUNT, "SECONDS",
      "for a silent client, and for a request's headers (60)"},
     AT(idle_seconds),
     60,
     1,
     DAY_SECONDS},
    {{"min-rate", OPTION_SIZE, "SIZE",
      "what a client must send or take each second, on average (1K)"},
     AT(least_bytes_per_second),
     KIB,
     1,
     INT64_MAX},
    {{"drain-timeout", OPTION_COUNT, "SECONDS", "how long work may go on after SIGTERM (20)"},
     AT(drain_seconds),
     20,
     0,
     LIMIT_SECONDS},
    {{"keep-jobs", OPTION_COUNT, "SECONDS",
      "how long a finished job and its result are kept (604800)"},
     AT(keep_seconds),
     7 * DAY_SECONDS,
     1,
     LIMIT_SECONDS},
    {{"retries", OPTION_COUNT, "N", "further attempts at a job after a passing fault (5)"},
     AT(retries),
     5,
     0,
     1000},
    {{"retry-delay", OPTION_COUNT, "MILLISECONDS",
      "before the first of them; it doubles each time (1000)"},
     AT(retry_milliseconds),
     1000,
     1,
     1000 * DAY_SECONDS},
    {{"log-level", OPTION_CHOICE, "info|warning|error", "info logs every request (info)"}},
    {{"help", OPTION_FLAG, NULL, "print this help"}},
    {MANUAL_OPTION},
    {{"version", OPTION_FLAG, NULL, "print the version"}},
};

static status read_flags(char **words, options *out, error *err) {
    for (; *words; words++) {
        size_t size = strcspn(*words, "=");
        const option_spec *spec = NULL;
        for (size_t i = 0; i < COUNT_OF(table); i++)
            if (!strncmp(*words, "--", 2) && spells(*words + 2, size - 2, table[i].spec.name))
                spec = &table[i].spec;
        if (!spec)
            return FAIL(err, STATUS_USAGE, "there is no option %s; see `intod --help`", *words);
        const char *value = (*words)[size]              ? *words + size + 1
                            : spec->kind == OPTION_FLAG ? "true"
                                                        : *++words;
        if (!value)
            return FAIL(err, STATUS_USAGE, "--%s needs a value: %s", spec->name, spec->value);
        TRY(options_add_checked(out, spec, value, err));
    }
    return STATUS_OK;
}

status settings_read(settings *self, char **words, error *err) {
    self->root = INTO_ROOT_NOWHERE;
    TRY(read_flags(words, &self->given, err));
    for (const setting *each = table; each < table + COUNT_OF(table); each++) {
        char name[40];
        snprintf(name, sizeof name, "INTO_%s", each->spec.name);
        for (char *at = name; *at; at++)
            *at = (char)(*at == '-' ? '_' : toupper(*at));
        const char *value = each->spec.kind == OPTION_FLAG ? NULL : getenv(name);
        if (!value || !*value || option_text(&self->given, each->spec.name, NULL))
            continue;
        status result = options_add_checked(&self->given, &each->spec, value, err);
        if (result) {
            error_at_place(err, name);
            return result;
        }
    }
    return STATUS_OK;
}

void settings_print_help(const char *style) {
    option_spec specs[COUNT_OF(table) + 1] = {0};
    buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        specs[i] = table[i].spec;
    manual about = {"intod",
                    "converts tables over HTTP",
                    (const manual_usage[]){{NULL, "[options]", "serve until it is stopped"}, {0}},
                    "  intod &\n  curl --data-binary @orders.csv "
                    "'http://127.0.0.1:8642/v1/stream?from=csv&to=jsonl'\n",
                    (const manual_section[]){{"Options, with their defaults", specs}, {0}},
                    "Each option is also a variable: INTO_MAX_JOBS for --max-jobs.\n",
                    "into"};
    manual_write(&about, style, &text);
    fputs(buffer_text(&text), stdout);
    buffer_release(&text);
}

static status apply_numbers(settings *self, error *err) {
    cpu_set_t cores;
    self->cores = sched_getaffinity(0, sizeof cores, &cores) ? 1 : (uint64_t)CPU_COUNT(&cores);
    for (const setting *each = table; each < table + COUNT_OF(table); each++) {
        if (!each->offset)
            continue;
        uint64_t value = option_number(&self->given, each->spec.name,
                                       each->otherwise * (each->per_core ? self->cores : 1));
        if (value < each->least || value > each->most)
            return FAIL(err, STATUS_USAGE, "--%s must be at %s %llu", each->spec.name,
                        value < each->least ? "least" : "most",
                        (unsigned long long)(value < each->least ? each->least : each->most));
        memcpy((char *)self + each->offset, &value, sizeof value);
    }
    return STATUS_OK;
}

static status apply_hosts(settings *self, error *err) {
    for (size_t i = 0; i < self->given.count; i++)
        if (!strcmp(self->given.items[i].name, "allow"))
            TRY(name_list_parse(&self->allowed_hosts, self->given.items[i].value, err));
    for (size_t i = 0; i < self->allowed_hosts.count; i++)
        if (!host_pattern_is_valid(self->allowed_hosts.names[i]))
            return FAIL(err, STATUS_USAGE,
                        "--allow takes HOST, *.DOMAIN or [IPV6], each perhaps with :PORT, not '%s'",
                        self->allowed_hosts.names[i]);
    return STATUS_OK;
}

bool settings_root_holds(const settings *self, const char *path) {
    char root[PATH_MAX];
    char whole[PATH_MAX];
    if (self->root < 0 || !realpath(option_text(&self->given, "root", ""), root) ||
        !realpath(path, whole))
        return false;
    size_t size = strcmp(root, "/") ? strlen(root) : 0;
    return !strncmp(root, whole, size) && (!whole[size] || whole[size] == '/');
}

static status keep_out_of_root(const settings *self, const char *path, error *err) {
    return settings_root_holds(self, path)
               ? FAIL(err, STATUS_USAGE, "%s lies beneath the root, where callers could read it",
                      path)
               : STATUS_OK;
}

/* Leaves `out` alone if the option is not given. */
static status read_named_file(const settings *self, const char *name, bool is_secret, char **out,
                              error *err) {
    const char *path = option_text(&self->given, name, NULL);
    if (!path)
        return STATUS_OK;
    if (is_secret)
        TRY(keep_out_of_root(self, path, err));
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    *out = descriptor < 0 ? NULL : descriptor_text(descriptor);
    status result = *out ? STATUS_OK : FAIL_SYSTEM(err, "cannot read %s", path);
    descriptor_close(&descriptor);
    return result;
}

static status apply_connections(settings *self, error *err) {
    char *text = NULL;
    TRY(read_named_file(self, "connections", true, &text, err));
    status result =
        text ? connections_prepare(&self->known, text, &self->connections, err) : STATUS_OK;
    memory_free(text);
    if (result)
        error_at_place(err, option_text(&self->given, "connections", ""));
    return result;
}

static status apply_tokens(settings *self, error *err) {
    const options *given = &self->given;
    TRY(token_given(option_text(given, "read-token-file", NULL), "INTO_READ_TOKEN",
                    &self->read_token, err));
    bool has_readers = *self->read_token.text;
    bool needed = self->root >= 0 || self->allowed_hosts.count || self->connections ||
                  has_readers || !is_loopback(self->listen);
    TRY(token_for_daemon(option_text(given, "token-file", NULL), needed, &self->token, err));
    if (has_readers && token_matches(&self->token, self->read_token.text))
        return FAIL(err, STATUS_USAGE, "the read-only token must differ from the other");
    if (has_readers) {
        TRY(keep_out_of_root(self, self->token.path, err));
        TRY(keep_out_of_root(self, self->spool_path, err));
    }
    TRY(token_given(option_text(given, "job-key-file", NULL), "INTO_JOB_KEY", &self->job_key, err));
    return keep_out_of_root(self, self->job_key.path, err);
}

status settings_apply(settings *self, error *err) {
    const options *given = &self->given;
    const char *root = option_text(given, "root", NULL);
    const char *scratch = getenv("TMPDIR");
    self->listen = option_text(given, "listen", "127.0.0.1:8642");
    self->spool_path = option_text(given, "spool", scratch && *scratch ? scratch : P_tmpdir);
    self->state_path = option_text(given, "state", NULL);
    self->log_level = option_is(given, "log-level", "error")     ? LOG_ERROR
                      : option_is(given, "log-level", "warning") ? LOG_WARNING
                                                                 : LOG_INFO;
    TRY(registry_fill(&self->known, err));
    TRY(apply_numbers(self, err));
    TRY(apply_hosts(self, err));
    if (root && (self->root = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return FAIL_SYSTEM(err, "cannot open the root %s", root);
    TRY(read_named_file(self, "tls-cert", false, &self->certificate, err));
    TRY(read_named_file(self, "tls-key", true, &self->private_key, err));
    if (!self->certificate != !self->private_key)
        return FAIL(err, STATUS_USAGE, "--tls-cert and --tls-key go together");
    TRY(apply_connections(self, err));
    return apply_tokens(self, err);
}

void settings_release(settings *self) {
    descriptor_close(&self->root);
    options_release(&self->given);
    name_list_release(&self->allowed_hosts);
    cJSON_free(self->connections);
    memory_free(self->certificate);
    memory_free(self->private_key);
}
