#include "lib/manual/manual.h"

#include "core/names.h"

/* One spelling of an option, for all the formats that know it. */
typedef struct completion {
    const char *prefix;
    const option_spec *spec;
    buffer words; /* that its value may be, each after a space */
    bool takes_path;
} completion;

/* Appends the text for within single quotes, with a backslash before each of `special`. */
static void append_safely(buffer *out, const char *text, const char *special) {
    for (; *text; text++) {
        if (strchr(special, *text))
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, (char)(*text == '\'' ? '"' : *text));
    }
}

static void add_words(completion *self, const char *choices) {
    char word[64];
    for (size_t size; choices && *choices; choices += size + (choices[size] == '|')) {
        size = strcspn(choices, "|");
        *word = 0;
        strncat(word, choices, SMALLER(size, sizeof word - 1));
        if (!has_word(buffer_text(&self->words) + (self->words.size > 0), word, strlen(word)))
            buffer_format(&self->words, " %s", word);
    }
}

/* False if an earlier section has this spelling, and so has been given for both. */
static bool gather(const manual *self, const manual_section *own, completion *out) {
    for (const manual_section *section = self->sections; section->options; section++) {
        if (*out->prefix && (!section->prefix || strcmp(section->prefix, out->prefix) != 0))
            continue;
        for (const option_spec *each = section->options; each->name; each++) {
            if (strcmp(each->name, out->spec->name) != 0)
                continue;
            if (section < own)
                return false;
            const char *value = each->value ? each->value : "";
            add_words(out, each->kind == OPTION_CHOICE ? value
                           : !strcmp(value, "FORMAT")  ? self->formats
                                                       : NULL);
            out->takes_path |= has_word("FILE FOLDER PATH", value, strlen(value));
        }
    }
    return true;
}

typedef struct shell {
    const char *name;
    void (*start)(const manual *self, buffer *out);
    void (*option)(const manual *self, completion *each, buffer *out);
    void (*end)(const manual *self, buffer *out);
} shell;

static void append_commands(const manual *self, buffer *out) {
    for (const manual_usage *each = self->usages; each->summary; each++)
        if (each->word)
            buffer_format(out, " %s", each->word);
}

static void bash_start(const manual *self, buffer *out) {
    buffer_format(out,
                  "_%s() {\n    local names= words= before=$3 current=$2\n"
                  "    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}\n"
                  "    [[ $current == = ]] && current=\n",
                  self->program);
}

static void bash_option(const manual *self, completion *each, buffer *out) {
    (void)self;
    buffer_format(out, "    names+=' --%s%s'\n", each->prefix, each->spec->name);
    if (each->words.size)
        buffer_format(out, "    [[ $before == --%s%s ]] && words='%s'\n", each->prefix,
                      each->spec->name, buffer_text(&each->words));
}

static void bash_end(const manual *self, buffer *out) {
    buffer_append_text(out, "    [[ $current == -* ]] && words=$names\n"
                            "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
                            "    if [[ $COMP_CWORD == 1 && ! $words ]]; then\n"
                            "        compopt -o filenames 2>/dev/null\n"
                            "        mapfile -t COMPREPLY < <(compgen -f -W '");
    append_commands(self, out);
    buffer_format(out, "' -- \"$current\")\n    fi\n}\ncomplete -o default -F _%s %s\n",
                  self->program, self->program);
}

static void zsh_start(const manual *self, buffer *out) {
    buffer_format(out, "#compdef %s\n_arguments -S \\\n", self->program);
}

static void zsh_option(const manual *self, completion *each, buffer *out) {
    bool has_value = each->spec->kind != OPTION_FLAG;
    (void)self;
    buffer_format(out, "  '*--%s%s%s[", each->prefix, each->spec->name, has_value ? "=" : "");
    append_safely(out, each->spec->help, "[]\\");
    buffer_format(out, "]%s", has_value ? ":value:" : "");
    if (has_value && each->words.size)
        buffer_format(out, "(%s)", buffer_text(&each->words) + 1);
    else if (has_value)
        buffer_append_text(out, each->takes_path ? "_files" : " ");
    buffer_append_text(out, "' \\\n");
}

static void zsh_end(const manual *self, buffer *out) {
    buffer_append_text(out, "  '1: :{_alternative \"commands:command:(");
    append_commands(self, out);
    buffer_append_text(out, ")\" files:file:_files}' \\\n  '*:file:_files'\n");
}

static void fish_start(const manual *self, buffer *out) {
    for (const manual_usage *each = self->usages; each->summary; each++) {
        if (!each->word)
            continue;
        buffer_format(out, "complete -c %s -n __fish_use_subcommand -a %s -d '", self->program,
                      each->word);
        append_safely(out, each->summary, "\\");
        buffer_append_text(out, "'\n");
    }
}

static void fish_option(const manual *self, completion *each, buffer *out) {
    buffer_format(out, "complete -c %s -l %s%s%s", self->program, each->prefix, each->spec->name,
                  each->spec->kind == OPTION_FLAG ? ""
                  : each->takes_path              ? " -r"
                                                  : " -x");
    if (each->words.size)
        buffer_format(out, " -a '%s'", buffer_text(&each->words) + 1);
    buffer_append_text(out, " -d '");
    append_safely(out, each->spec->help, "\\");
    buffer_append_text(out, "'\n");
}

void manual_write_completions(const manual *self, const char *name, buffer *out) {
    static const shell shells[] = {{"bash", bash_start, bash_option, bash_end},
                                   {"zsh", zsh_start, zsh_option, zsh_end},
                                   {"fish", fish_start, fish_option}};
    const shell *wanted = shells;
    while (strcmp(wanted->name, name) != 0 && wanted < &shells[COUNT_OF(shells) - 1])
        wanted++;
    wanted->start(self, out);
    for (const manual_section *section = self->sections; section->options; section++) {
        for (const option_spec *spec = section->options; spec->name; spec++) {
            for (int prefixed = 0; prefixed <= (section->prefix != NULL); prefixed++) {
                completion each = {prefixed ? section->prefix : "", spec};
                if (gather(self, section, &each))
                    wanted->option(self, &each, out);
                out->failed |= each.words.failed;
                buffer_release(&each.words);
            }
        }
    }
    if (wanted->end)
        wanted->end(self, out);
}
