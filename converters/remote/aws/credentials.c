#include "converters/remote/aws/credentials.h"

#include <stdio.h>

#include "converters/remote/aws/service.h"
#include "converters/remote/aws/xml.h"

#define LIMIT_ROLE_CHAIN 8
#define CONTAINER_HOST "169.254.170.2"

static status set_keys(aws_keys *out, const char *id, const char *secret, const char *token,
                       const char *expiry, error *err) {
    if (!id || !secret || !*id || !*secret)
        return FAIL(err, STATUS_DENIED,
                    "the credentials need both an access key's ID and its secret");
    if ((size_t)snprintf(out->id, sizeof out->id, "%s", id) >= sizeof out->id ||
        (size_t)snprintf(out->secret, sizeof out->secret, "%s", secret) >= sizeof out->secret ||
        (size_t)snprintf(out->token, sizeof out->token, "%s", token ? token : "") >=
            sizeof out->token)
        return FAIL(err, STATUS_LIMIT, "the credentials are too long");
    struct tm moment = {0};
    out->expires = expiry && strptime(expiry, "%Y-%m-%dT%H:%M:%S", &moment) ? timegm(&moment) : 0;
    return STATUS_OK;
}

typedef struct role {
    const char *arn;
    const char *session; /* these may be NULL */
    const char *external_id;
    const char *token_file; /* of a web identity, which needs no other credentials */
} role;

static void add_field(buffer *form, const char *name, const char *value) {
    if (!value)
        return;
    buffer_format(form, "&%s=", name);
    web_escape(form, value, false);
}

static status read_role_keys(const buffer *answer, aws_keys *out, error *err) {
    static const char *const names[] = {"AccessKeyId", "SecretAccessKey", "SessionToken",
                                        "Expiration"};
    char *found[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        found[i] = xml_find(answer, names[i]);
    status result = set_keys(out, found[0], found[1], found[2], found[3], err);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        memory_free(found[i]);
    return result;
}

/* `keys` come as those to ask with. */
static status ask_for_role(const aws_settings *settings, const buffer *form, const char *root,
                           aws_keys *keys, error *err) {
    aws_service *sts = memory_new(1, sizeof *sts);
    if (!sts)
        return FAIL_MEMORY(err);
    aws_call call = {{"POST", .body = form->data, .body_bytes = form->size},
                     .headers = {{"content-type", "application/x-www-form-urlencoded"}},
                     .root = root};
    status result = aws_open(sts, settings->job, "sts", &settings->options, NULL, err);
    sts->keys = *keys;
    sts->keys.expires = 0;
    if (!result)
        result = aws_send(sts, &call, err);
    if (!result)
        result = read_role_keys(&call.web.text, keys, err);
    web_call_release(&call.web);
    aws_close(sts);
    memory_free(sts);
    /* It must not pass for a file that is missing, or is there. */
    return result == STATUS_MISSING || result == STATUS_EXISTS ? STATUS_DENIED : result;
}

static status assume_role(const aws_settings *settings, role wanted, aws_keys *keys, error *err) {
    buffer token = {0};
    buffer form = {0};
    status result =
        wanted.token_file && aws_read_file(settings->job, wanted.token_file, &token, err)
            ? STATUS_DENIED
            : STATUS_OK;
    buffer_format(&form, "Version=2011-06-15&Action=AssumeRole%s",
                  wanted.token_file ? "WithWebIdentity" : "");
    add_field(&form, "RoleArn", wanted.arn);
    add_field(&form, "RoleSessionName", wanted.session ? wanted.session : "into");
    add_field(&form, "ExternalId", wanted.external_id);
    add_field(&form, "WebIdentityToken", result ? NULL : token.data);
    if (!result)
        result = form.failed ? FAIL_MEMORY(err)
                             : ask_for_role(settings, &form,
                                            wanted.token_file ? "AssumeRoleWithWebIdentityResponse"
                                                              : "AssumeRoleResponse",
                                            keys, err);
    if (result)
        error_hint(err, "This came of assuming the role %.200s.", wanted.arn);
    buffer_release(&token);
    buffer_release(&form);
    return result;
}

static status ask_locally(web_client *client, web_call *call, const char *base, const char *path,
                          const char *name, error *err) {
    char *url =
        memory_format("%.*s%s%s", (int)(strlen(base) - (*path && base[strlen(base) - 1] == '/')),
                      base, path, name);
    if (!url)
        return FAIL_MEMORY(err);
    call->url = url;
    call->is_local = true;
    status result;
    do {
        result = web_perform(client, call, err);
        if (!result && call->answer.code != 200)
            result =
                FAIL(err, STATUS_DENIED, "the service of credentials answers with HTTP status %ld",
                     call->answer.code);
    } while (result && call->answer.code && web_retries(client, call, err));
    memory_free(url);
    return result;
}

static status read_local_keys(const buffer *answer, aws_keys *out, error *err) {
    cJSON *json = cJSON_ParseWithLength(answer->data, answer->size);
    status result =
        set_keys(out, json_text(json, "AccessKeyId"), json_text(json, "SecretAccessKey"),
                 json_text(json, "Token"), json_text(json, "Expiration"), err);
    cJSON_Delete(json);
    return result;
}

/* As in AWS's own tools, the container's token goes in the clear only to this machine. */
static bool is_safe_for_token(const char *url) {
    static const char *const hosts[] = {"localhost",    "127.0.0.1",      "[::1]",
                                        CONTAINER_HOST, "169.254.170.23", "[fd00:ec2::23]"};
    for (size_t i = 0; !strncmp(url, "http://", 7) && !strchr(url, '@') && i < COUNT_OF(hosts); i++)
        if (!strncmp(url + 7, hosts[i], strlen(hosts[i])) &&
            strchr(":/", url[7 + strlen(hosts[i])]))
            return true;
    return !strncmp(url, "https://", 8);
}

static status ask_container(const aws_settings *settings, web_client *client, aws_keys *out,
                            error *err) {
    const char *path = aws_setting(settings, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", NULL);
    const char *url = path ? "http://" CONTAINER_HOST
                           : aws_setting(settings, "AWS_CONTAINER_CREDENTIALS_FULL_URI", NULL);
    const char *file = aws_setting(settings, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", NULL);
    const char *token = aws_setting(settings, "AWS_CONTAINER_AUTHORIZATION_TOKEN", NULL);
    if (!url)
        return STATUS_OK;
    if (!is_safe_for_token(url) || (path && *path != '/'))
        return FAIL(err, STATUS_DENIED,
                    "a container's credentials come from this machine, or over TLS");
    web_call call = {0};
    buffer text = {0};
    status result =
        file && aws_read_file(settings->job, file, &text, err) ? STATUS_DENIED : STATUS_OK;
    if (!result && (file || token))
        result = web_add_header(&call, err, "Authorization: %s", file ? text.data : token);
    if (!result)
        result = ask_locally(client, &call, url, path ? path : "", "", err);
    if (!result)
        result = read_local_keys(&call.text, out, err);
    web_call_release(&call);
    buffer_release(&text);
    return result;
}

static status ask_instance_with(web_client *client, const char *base, web_call *call, buffer *name,
                                error *err) {
    static const char roles[] = "/latest/meta-data/iam/security-credentials/";
    call->method = "PUT";
    TRY(web_add_header(call, err, "X-aws-ec2-metadata-token-ttl-seconds: 300"));
    TRY(ask_locally(client, call, base, "/latest/api/token", "", err));
    call->method = NULL;
    web_clear_headers(call);
    TRY(web_add_header(call, err, "X-aws-ec2-metadata-token: %s", buffer_text(&call->text)));
    TRY(ask_locally(client, call, base, roles, "", err));
    buffer_append(name, call->text.data, strcspn(buffer_text(&call->text), "\r\n"));
    return ask_locally(client, call, base, roles, buffer_text(name), err);
}

/* Leaves the keys empty where this machine is no instance, or has no role. */
static status ask_instance(const aws_settings *settings, web_client *client, aws_keys *out,
                           error *err) {
    const char *disabled = aws_setting(settings, "AWS_EC2_METADATA_DISABLED", NULL);
    const char *base =
        aws_setting(settings, "AWS_EC2_METADATA_SERVICE_ENDPOINT", "ec2_metadata_service_endpoint");
    if (disabled && spells(disabled, strlen(disabled), "true"))
        return STATUS_OK;
    web_call call = {0};
    buffer name = {0};
    bool answered = !ask_instance_with(client, base ? base : "http://169.254.169.254", &call, &name,
                                       &(error){0});
    status result =
        answered ? read_local_keys(&call.text, out, err) : job_check(settings->job, err);
    web_call_release(&call);
    buffer_release(&name);
    return result;
}

static status ask_machine(const aws_settings *settings, web_client *client, aws_keys *out,
                          error *err) {
    TRY(ask_container(settings, client, out, err));
    return *out->id ? STATUS_OK : ask_instance(settings, client, out, err);
}

static status read_variables(const aws_settings *settings, aws_keys *out, error *err) {
    const char *id = aws_setting(settings, "AWS_ACCESS_KEY_ID", NULL);
    return id ? set_keys(out, id, aws_setting(settings, "AWS_SECRET_ACCESS_KEY", NULL),
                         aws_setting(settings, "AWS_SESSION_TOKEN", NULL), NULL, err)
              : STATUS_OK;
}

static status read_profile(const aws_settings *settings, web_client *client, const char *name,
                           int depth, aws_keys *out, error *err) {
    role wanted = {aws_profile_setting(settings, name, "role_arn"),
                   aws_profile_setting(settings, name, "role_session_name"),
                   aws_profile_setting(settings, name, "external_id"),
                   aws_profile_setting(settings, name, "web_identity_token_file")};
    const char *id = aws_profile_setting(settings, name, "aws_access_key_id");
    const char *parent = aws_profile_setting(settings, name, "source_profile");
    const char *source = aws_profile_setting(settings, name, "credential_source");
    if (id && (!wanted.arn || depth))
        return set_keys(out, id, aws_profile_setting(settings, name, "aws_secret_access_key"),
                        aws_profile_setting(settings, name, "aws_session_token"), NULL, err);
    static const char *const unsupported[] = {"sso_session", "sso_start_url", "credential_process",
                                              "mfa_serial"};
    for (size_t i = 0; i < COUNT_OF(unsupported); i++) {
        if (!aws_profile_setting(settings, name, unsupported[i]))
            continue;
        error_hint(err, "`aws configure export-credentials --format env` gives them as variables.");
        return FAIL(err, STATUS_DENIED,
                    "the profile '%.100s' gets its credentials through %s, which is not supported",
                    name, unsupported[i]);
    }
    if (!wanted.arn)
        return STATUS_OK;
    if (depth == LIMIT_ROLE_CHAIN)
        return FAIL(err, STATUS_DENIED, "the source_profile of '%.100s' leads in a circle", name);
    if (parent)
        TRY(read_profile(settings, client, parent, depth + 1, out, err));
    else if (source)
        TRY(strcmp(source, "Environment") ? ask_machine(settings, client, out, err)
                                          : read_variables(settings, out, err));
    if (!*out->id && !wanted.token_file)
        return FAIL(err, STATUS_DENIED,
                    "the profile '%.100s' has no credentials to assume its role with", name);
    return assume_role(settings, wanted, out, err);
}

static status search(const aws_settings *settings, web_client *client, aws_keys *out, error *err) {
    /* A profile that is asked for by name must not turn into some other identity. */
    if (option_text(&settings->options, "profile", NULL))
        return read_profile(settings, client, settings->profile, 0, out, err);
    TRY(read_variables(settings, out, err));
    role identity = {aws_setting(settings, "AWS_ROLE_ARN", NULL),
                     aws_setting(settings, "AWS_ROLE_SESSION_NAME", NULL), NULL,
                     aws_setting(settings, "AWS_WEB_IDENTITY_TOKEN_FILE", NULL)};
    if (!*out->id && identity.arn && identity.token_file)
        return assume_role(settings, identity, out, err);
    if (!*out->id)
        TRY(read_profile(settings, client, settings->profile, 0, out, err));
    return *out->id ? STATUS_OK : ask_machine(settings, client, out, err);
}

status aws_find_keys(const aws_settings *settings, web_client *client, aws_keys *out, error *err) {
    const options *given = &settings->options;
    const char *id = option_text(given, "access-key-id", NULL);
    const char *secret = option_text(given, "secret-access-key", NULL);
    if (option_flag(given, "anonymous", false))
        return STATUS_OK;
    if (id || secret)
        return set_keys(out, id, secret, option_text(given, "session-token", NULL), NULL, err);
    if (!job_is_confined(settings->job))
        TRY(search(settings, client, out, err));
    if (*out->id)
        return STATUS_OK;
    error_hint(err, "%s For a public bucket, add --anonymous.",
               job_is_confined(settings->job)
                   ? "Give them as the options access-key-id and secret-access-key."
                   : "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a --profile.");
    return FAIL(err, STATUS_DENIED, "there are no credentials for AWS");
}
