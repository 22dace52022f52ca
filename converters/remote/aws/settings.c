#include "converters/remote/aws/settings.h"

#include <stdio.h>
#include <stdlib.h>

#define SPACES " \t\r"

status aws_read_file(job *owner, const char *path, buffer *out, error *err) {
    input *file = NULL;
    status result = input_open_path(owner, path, &file, err);
    if (!result)
        result = input_read_all(file, 4 * MIB, out, err);
    input_close(file);
    if (result)
        error_at_place(err, path);
    TRY(result);
    while (out->size && (unsigned char)out->data[out->size - 1] <= ' ')
        out->size--;
    buffer_text(out);
    return buffer_status(out, err);
}

static char *trim(char *text) {
    text += strspn(text, SPACES);
    for (size_t size = strlen(text); size && strchr(SPACES, text[size - 1]);)
        text[--size] = '\0';
    return text;
}

static status add_setting(aws_settings *self, const char *profile, const char *key,
                          const char *value, error *err) {
    char name[256];
    snprintf(name, sizeof name, "%s]%s", profile, key);
    return options_add(&self->files, name, value, err);
}

/* In the file `config`, a profile's heading is `[profile NAME]`, and there are other headings. */
static status parse_file(aws_settings *self, char *text, bool is_config, error *err) {
    const char *profile = NULL;
    text += strncmp(text, "\xEF\xBB\xBF", 3) ? 0 : 3;
    for (char *line; (line = strsep(&text, "\n"));) {
        line = trim(line);
        char *mark = strchr(line, *line == '[' ? ']' : '=');
        if (!mark || *line == '#' || *line == ';')
            continue;
        *mark = '\0';
        if (*line == '[') {
            char *name = trim(line + 1);
            bool is_labelled = is_config && !strncmp(name, "profile ", 8);
            profile = is_labelled                              ? trim(name + 8)
                      : !is_config || !strcmp(name, "default") ? name
                                                               : NULL;
        }
        if (profile)
            TRY(*line == '[' ? add_setting(self, profile, "", "is there", err)
                             : add_setting(self, profile, trim(line), trim(mark + 1), err));
    }
    return STATUS_OK;
}

static status read_profiles(aws_settings *self, const char *variable, const char *name,
                            error *err) {
    const char *named = aws_setting(self, variable, NULL);
    const char *home = aws_setting(self, "HOME", NULL);
    if (!named && !home)
        return STATUS_OK;
    char *path = named ? memory_copy_text(named) : memory_format("%s/.aws/%s", home, name);
    buffer text = {0};
    status result = path ? aws_read_file(self->job, path, &text, err) : FAIL_MEMORY(err);
    if (!result)
        result = parse_file(self, text.data, !strcmp(name, "config"), err);
    if (result == STATUS_MISSING)
        *err = (error){0};
    buffer_release(&text);
    memory_free(path);
    return result == STATUS_MISSING ? STATUS_OK : result;
}

status aws_settings_read(aws_settings *self, job *owner, const options *given, error *err) {
    *self = (aws_settings){owner};
    for (size_t i = 0; i < given->count; i++)
        TRY(options_add(&self->options, given->items[i].name, given->items[i].value, err));
    const char *named =
        option_text(&self->options, "profile", aws_setting(self, "AWS_PROFILE", NULL));
    self->profile = named ? named : "default";
    if (named && job_is_confined(owner))
        return FAIL(err, STATUS_DENIED,
                    "no profile is read here, so give the credentials as options");
    TRY(read_profiles(self, "AWS_CONFIG_FILE", "config", err));
    TRY(read_profiles(self, "AWS_SHARED_CREDENTIALS_FILE", "credentials", err));
    if (named && strcmp(named, "default") != 0 && !aws_setting(self, NULL, ""))
        return FAIL(err, STATUS_USAGE, "AWS's files have no profile '%s'",
                    excerpt_of(named, strlen(named)).text);
    return STATUS_OK;
}

void aws_settings_release(aws_settings *self) {
    options_release(&self->options);
    options_release(&self->files);
}

const char *aws_profile_setting(const aws_settings *self, const char *profile, const char *key) {
    char name[256];
    snprintf(name, sizeof name, "%s]%s", profile, key);
    const char *value = option_text(&self->files, name, "");
    return *value ? value : NULL;
}

const char *aws_setting(const aws_settings *self, const char *variable, const char *key) {
    const char *value = variable && !job_is_confined(self->job) ? getenv(variable) : NULL;
    return value && *value ? value : key ? aws_profile_setting(self, self->profile, key) : NULL;
}
