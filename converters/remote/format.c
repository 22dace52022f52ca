#include "converters/rows/rows.h"
#include "graph/site.h"

#define WAIT_OPTIONS                                                                               \
    {"connect-timeout", OPTION_COUNT, "SECONDS", "how long to wait for the server (10)"}, {        \
        "idle-timeout", OPTION_COUNT, "SECONDS", "how long a transfer may stand still (60)"        \
    }
#define WEB_OPTIONS                                                                                \
    WAIT_OPTIONS, {"retries", OPTION_COUNT, "N", "how often a request is tried again (8)"}, {      \
        "ca-file", OPTION_TEXT, "FILE", "trust these certificates instead of the system's"         \
    }
#define REQUESTS_OPTION                                                                            \
    { "requests", OPTION_COUNT, "N", "how many requests may be under way at once (8)" }
#define AWS_OPTIONS                                                                                \
    {"endpoint", OPTION_TEXT, "URL", "a server other than AWS's (default $AWS_ENDPOINT_URL)"},     \
        {"region", OPTION_TEXT, "NAME", "default $AWS_REGION, the profile's, or us-east-1"},       \
        {"profile", OPTION_TEXT, "NAME", "a profile of ~/.aws (default $AWS_PROFILE)"},            \
        {"access-key-id", OPTION_TEXT, "ID",                                                       \
         "credentials, in the place of AWS's variables and files"},                                \
        {"secret-access-key", OPTION_TEXT, "SECRET", "goes with --access-key-id"},                 \
        {"session-token", OPTION_TEXT, "TOKEN", "goes with temporary credentials"}, WEB_OPTIONS
#define S3_OPTIONS                                                                                 \
    AWS_OPTIONS, REQUESTS_OPTION, {                                                                \
        "anonymous", OPTION_FLAG, NULL, "use no credentials, as for a public bucket"               \
    }
#define SUFFIX_OPTION                                                                              \
    { "suffix", OPTION_TEXT, "TEXT", "let `drop` delete only a folder's files whose names end so" }
#define SSH_OPTIONS                                                                                \
    {"identity", OPTION_TEXT, "FILE",                                                              \
     "a private key (default: the agent's, and those in ~/.ssh)"},                                 \
        {"passphrase", OPTION_TEXT, "TEXT", "of that key"},                                        \
        {"known-hosts", OPTION_TEXT, "FILE",                                                       \
         "the keys of trusted hosts (default ~/.ssh/known_hosts)"},                                \
        {"host-key", OPTION_TEXT, "SHA256:...", "trust only the host key with this fingerprint"},  \
        WAIT_OPTIONS

static const option_spec s3_read_options[] = {S3_OPTIONS, {0}};
static const option_spec s3_write_options[] = {
    S3_OPTIONS,
    SUFFIX_OPTION,
    {"part-size", OPTION_SIZE, "SIZE", "of each of an upload's 10,000 parts (5M, and growing)"},
    {"glue-table", OPTION_TEXT, "DATABASE.TABLE", "register the data set in Glue's catalog"},
    {"glue-endpoint", OPTION_TEXT, "URL", "a catalog other than AWS's"},
    {0},
};
static const option_spec http_options[] = {
    {"http-header", OPTION_TEXT, "'NAME: VALUE'", "send this header to the URI's own host",
     .repeats = true},
    WEB_OPTIONS,
    REQUESTS_OPTION,
    {0},
};
static const option_spec ssh_read_options[] = {SSH_OPTIONS, {0}};
static const option_spec ssh_write_options[] = {SSH_OPTIONS, SUFFIX_OPTION, {0}};
static const option_spec athena_options[] = {
    {"query", OPTION_TEXT, "SQL", "read the result of a SELECT instead of a table"},
    {"output-location", OPTION_TEXT, "S3_URI",
     "where Athena keeps results (default: the workgroup's)"},
    {"workgroup", OPTION_TEXT, "NAME", "default primary"},
    {"catalog", OPTION_TEXT, "NAME", "default AwsDataCatalog"},
    {"query-timeout", OPTION_COUNT, "SECONDS", "cancel the query if it takes longer"},
    AWS_OPTIONS,
    {0},
};

static const node s3_node = {
    .name = "s3",
    .kind = NODE_REMOTE,
    .summary = "files in Amazon S3, or a store like it: s3://bucket/key",
    .aliases = "s3a",
    .module = "web",
    .site_symbol = "s3_site",
    .read_options = s3_read_options,
    .write_options = s3_write_options,
};
static const node http_node = {
    .name = "http",
    .kind = NODE_REMOTE,
    .summary = "a file on a web server: https://host/path",
    .aliases = "https",
    .module = "web",
    .site_symbol = "http_site",
    .read_options = http_options,
};
static const node ssh_node = {
    .name = "ssh",
    .kind = NODE_REMOTE,
    .summary = "files over SFTP: ssh://user@host:path",
    .aliases = "sftp",
    .module = "ssh",
    .site_symbol = "ssh_site",
    .read_options = ssh_read_options,
    .write_options = ssh_write_options,
};
static const node athena_node = {
    .name = "athena",
    .kind = NODE_STORE,
    .summary = "a table or query of Amazon Athena: athena://database::table",
    .item = "table",
    .on_server = true,
    .read_once = true,
    .read_options = athena_options,
};

/* The costs are those of fetching CSV and of sending Parquet, on top of the formats' own. */
static const edge edges[] = {
    {"s3.read", &s3_node, NULL, 3, .module = "web", .symbol = "s3_site"},
    {"s3.write", NULL, &s3_node, 2, .module = "web", .symbol = "s3_site"},
    {"s3.copy", &s3_node, &s3_node, 0.1, .writer = &site_copier, .applies = site_copy_applies},
    {"http.read", &http_node, NULL, 3, .module = "web", .symbol = "http_site"},
    {"ssh.read", &ssh_node, NULL, 7, .module = "ssh", .symbol = "ssh_site"},
    {"ssh.write", NULL, &ssh_node, 2, .module = "ssh", .symbol = "ssh_site"},
    {"athena.read", &athena_node, &batches_node, 500, .module = "web", .symbol = "athena_reader"},
    {0},
};

const converter remote_converter = {
    (const node *const[]){&s3_node, &http_node, &ssh_node, &athena_node, NULL}, edges};
