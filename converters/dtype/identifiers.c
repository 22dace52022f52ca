#include "converters/dtype/identifiers.h"

#include <locale.h>
#include <stdio.h>
#include <wctype.h>

#include "core/utf8.h"

typedef struct identifier {
    char text[LIMIT_IDENTIFIER_BYTES + 8];
    char folded[LIMIT_IDENTIFIER_BYTES + 8];
    bool settled;
} identifier;

typedef struct naming {
    const identifier_rules *rules;
    locale_t unicode; /* says what is a letter; may be NULL */
    identifier *all;
    name_index taken;
} naming;

static bool is_letter(const naming *self, const char *text, size_t size) {
    if (size == 1)
        return (unsigned)(ascii_lower(*text) - 'a') < 26;
    return self->unicode && iswalpha_l(utf8_decode(text, size), self->unicode);
}

static void fold(const naming *self, identifier *made) {
    for (size_t i = 0; !i || made->text[i - 1]; i++)
        made->folded[i] =
            (char)(self->rules->ignores_case ? ascii_lower(made->text[i]) : made->text[i]);
}

/* Spells the name as an identifier, with the ending `_number` unless that is 0. */
static void spell(const naming *self, const char *name, size_t number, identifier *made) {
    const identifier_rules *rules = self->rules;
    char ending[24] = "";
    size_t room =
        rules->most_bytes - (number ? (size_t)snprintf(ending, sizeof ending, "_%zu", number) : 0);
    size_t used = 0;
    for (size_t size, left = strlen(name); left; name += size, left -= size) {
        size = LARGER(utf8_character_size(name, left), 1);
        bool letter = is_letter(self, name, size);
        bool kept = letter || is_digit(*name) || *name == '_' ||
                    (name[1] && strchr(rules->more_later, *name));
        if (!used && !letter && !strchr(rules->more_first, *name))
            made->text[used++] = 'v';
        if (used + (kept ? size : 1) > room)
            break;
        memcpy(made->text + used, kept ? name : "_", kept ? size : 1);
        used += kept ? size : 1;
    }
    snprintf(made->text + used, sizeof made->text - used, "%s%s", used ? "" : "v", ending);
    fold(self, made);
}

static bool is_free(const naming *self, const identifier *made) {
    char word[sizeof made->folded + 2];
    const char *start = self->rules->reserved_start;
    const char *rest =
        start && !strncmp(made->text, start, strlen(start)) ? made->text + strlen(start) : "";
    if (*rest && !rest[strspn(rest, "0123456789")])
        return false;
    snprintf(word, sizeof word, " %s ", made->folded);
    return !strstr(self->rules->reserved, word) &&
           name_index_find(&self->taken, made->folded, strlen(made->folded)) == NAME_ABSENT;
}

static status choose(naming *self, const field *columns, job *owner, error *err) {
    /* Names that can stay come first, so that no changed one takes their place. */
    for (int changes = 0; changes < 2; changes++) {
        for (size_t i = 0; i < columns->child_count; i++) {
            const char *name = columns->children[i].name;
            identifier *made = &self->all[i];
            if (made->settled)
                continue;
            spell(self, name, 0, made);
            if (!changes && (strcmp(made->text, name) != 0 || !is_free(self, made)))
                continue;
            /* Past the first try the numbers go by position, so that many clashes cost little. */
            for (size_t number = 2; !is_free(self, made); number = LARGER(number, i) + 1)
                spell(self, name, number, made);
            made->settled = true;
            if (!name_index_add(&self->taken, made->folded, strlen(made->folded), i))
                return FAIL_MEMORY(err);
            if (changes && owner)
                job_note(owner,
                         "column '%s' is written as '%s', since the target does not allow its name",
                         excerpt_of(name, strlen(name)).text, made->text);
        }
    }
    return STATUS_OK;
}

status identifiers_make(const identifier_rules *rules, const field *columns, job *owner, field *out,
                        error *err) {
    naming work = {rules, rules->unicode ? newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL) : NULL,
                   memory_new(columns->child_count + 1, sizeof(identifier))};
    status result = work.all ? choose(&work, columns, owner, err) : FAIL_MEMORY(err);
    for (size_t i = 0; !result && i < columns->child_count; i++)
        if (!field_add(out, work.all[i].text, strlen(work.all[i].text), TYPE_NULL))
            result = FAIL_MEMORY(err);
    if (work.unicode)
        freelocale(work.unicode);
    memory_free(work.all);
    name_index_release(&work.taken);
    return result;
}

status identifiers_match(const identifier_rules *rules, const field *source, field *target,
                         error *err) {
    field made = {0};
    name_index places = {0};
    status result = identifiers_make(rules, source, NULL, &made, err);
    result = result ? result : field_index(&made, &places, err);
    for (size_t i = 0; !result && i < target->child_count; i++) {
        char **name = &target->children[i].name;
        size_t found = name_index_find(&places, *name, strlen(*name));
        char *copy = memory_copy_text(found == NAME_ABSENT ? *name : source->children[found].name);
        if (!copy) {
            result = FAIL_MEMORY(err);
            break;
        }
        memory_free(*name);
        *name = copy;
    }
    name_index_release(&places);
    field_release(&made);
    return result;
}
