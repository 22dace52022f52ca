#include "lib/manual/manual.h"

enum {
    NAME_WIDTH = 30
};

/* Ends a line that began at `start` with the text, in its column. */
static void end_row(buffer *out, size_t start, const char *text) {
    size_t width = out->size - start;
    bool is_long = width + 2 > NAME_WIDTH;
    buffer_format(out, "%s%*s%s\n", is_long ? "\n" : "", (int)(NAME_WIDTH - (is_long ? 0 : width)),
                  "", text);
}

static void append_usage(buffer *out, const manual *self, const manual_usage *usage) {
    buffer_format(out, "%s %s%s%s", self->program, usage->word ? usage->word : "",
                  usage->word && *usage->operands ? " " : "", usage->operands);
}

static void append_option(buffer *out, const option_spec *spec) {
    buffer_format(out, "--%s%s%s", spec->name, spec->value ? " " : "",
                  spec->value ? spec->value : "");
}

static void write_help(const manual *self, buffer *out) {
    buffer_format(out, "%s %s.\n\nUsage:\n", self->program, self->summary);
    for (const manual_usage *each = self->usages; each->summary; each++) {
        size_t start = out->size;
        buffer_append_text(out, "  ");
        append_usage(out, self, each);
        end_row(out, start, each->summary);
    }
    buffer_format(out, "\nExamples:\n%s", self->examples);
    for (const manual_section *section = self->sections; section->options; section++) {
        if (section->title)
            buffer_format(out, "\n%s:\n", section->title);
        for (const option_spec *each = section->options; each->name; each++) {
            size_t start = out->size;
            buffer_append_text(out, "  ");
            append_option(out, each);
            end_row(out, start, each->help);
        }
    }
    buffer_format(out, "\n%s", self->closing);
}

/* Appends whole lines, in which roff changes nothing. */
static void append_roff(buffer *out, const char *text) {
    static const char *const escapes[128] = {['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq",
                                             ['`'] = "\\(ga", ['^'] = "\\(ha", ['~'] = "\\(ti"};
    for (const char *at = text; *at; at++) {
        const char *escape = *at & 0x80 ? NULL : escapes[(size_t)*at];
        buffer_append_text(out, *at == '.' && (at == text || at[-1] == '\n') ? "\\&" : "");
        buffer_append(out, escape ? escape : at, escape ? strlen(escape) : 1);
    }
    buffer_append_text(out, *text && strchr(text, 0)[-1] == '\n' ? "" : "\n");
}

static void append_entry(buffer *out, buffer *name, const char *text) {
    buffer_append_text(out, ".TP\n\\fB");
    append_roff(out, buffer_text(name));
    buffer_append_text(out, "\\fR");
    append_roff(out, text);
    out->failed |= name->failed;
    name->size = 0;
}

static void write_man_page(const manual *self, buffer *out) {
    buffer name = {0};
    buffer_append_text(out, ".TH ");
    for (const char *at = self->program; *at; at++)
        buffer_append_byte(out, (char)(*at - 'a' + 'A'));
    buffer_format(out,
                  " 1 " INTO_RELEASE_DATE " \"into " INTO_VERSION
                  "\"\n.SH NAME\n%s \\- %s\n.SH SYNOPSIS\n",
                  self->program, self->summary);
    for (const manual_usage *each = self->usages; each->summary; each++) {
        append_usage(&name, self, each);
        append_entry(out, &name, each->summary);
    }
    buffer_append_text(out, ".SH DESCRIPTION\n");
    append_roff(out, self->closing);
    buffer_append_text(out, ".SH OPTIONS\n");
    for (const manual_section *section = self->sections; section->options; section++) {
        if (section->title && section != self->sections)
            buffer_format(out, ".SS %s\n", section->title);
        for (const option_spec *each = section->options; each->name; each++) {
            append_option(&name, each);
            append_entry(out, &name, each->help);
        }
    }
    buffer_append_text(out, ".SH EXAMPLES\n.nf\n");
    append_roff(out, self->examples);
    buffer_format(out, ".fi\n.SH SEE ALSO\n.BR %s (1),\nand the pages in \\fIshare/doc/into\\fR.\n",
                  self->see_also);
    buffer_release(&name);
}

void manual_write(const manual *self, const char *style, buffer *out) {
    if (!style)
        write_help(self, out);
    else if (!strcmp(style, "man"))
        write_man_page(self, out);
    else
        manual_write_completions(self, style, out);
}
