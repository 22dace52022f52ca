#include "converters/files/survey.h"

#include "converters/files/part.h"
#include "converters/text/reader.h"
#include "graph/unite.h"

/* So many files are looked at side by side. */
#define ROUND_FILES 64

typedef struct finding {
    size_t index;
    field schema;
    uint64_t row_count;
    bool provisional;
} finding;

typedef struct surveyor {
    catalog *known;
    options *dialect;
    size_t *chosen; /* the files to look at */
    size_t count;
    finding round[ROUND_FILES];
    union_report report;
} surveyor;

/* Text calls a column in which it has seen nothing a string, but that goes with any type. */
static void forget_blank_types(field *type, const profile *seen) {
    if (type->type == TYPE_STRING && !seen->evidence.seen)
        type->type = TYPE_NULL;
    if (type->type == TYPE_LIST && seen->item)
        forget_blank_types(type->children, seen->item);
    for (size_t i = 0;
         type->type == TYPE_STRUCT && i < SMALLER(type->child_count, seen->member_count); i++)
        forget_blank_types(&type->children[i], seen->members[i]);
}

static void fill_blank_types(field *type) {
    if (type->type == TYPE_NULL)
        type->type = TYPE_STRING;
    for (size_t i = 0; i < type->child_count; i++)
        fill_blank_types(&type->children[i]);
}

static status look_at(surveyor *self, finding *out, error *err) {
    part *file;
    status result = part_open(self->known, out->index, &file, err);
    if (!result) {
        reading *opened = &file->in.context;
        const endpoint *family = file->source.family;
        const guess *shared = family ? family->learnt : NULL;
        out->provisional = opened->provisional;
        out->row_count = family && family->settled
                             ? self->known->family_rows[family - self->known->families]
                             : opened->row_count;
        result = field_set_type(&out->schema, file->in.schema, err);
        if (!result && shared && self->known->mixed)
            forget_blank_types(&out->schema, &shared->all);
        if (out->index == self->chosen[0]) {
            options_release(self->dialect);
            *self->dialect = opened->dialect;
            opened->dialect = (options){0};
        }
    }
    part_close(file);
    return result;
}

static status look_task(void *context, size_t index, size_t thread, error *err) {
    surveyor *self = context;
    (void)thread;
    return look_at(self, &self->round[index], err);
}

static const char *kin_of(const catalog *known, size_t index) {
    return catalog_kind(known, index)->family ? " or another of its format" : "";
}

/* Finds the earlier file that this one disagrees with, and names both. */
static status refuse_clash(surveyor *self, const finding *late, error *err) {
    const catalog *known = self->known;
    const char *other = "the files before it";
    const char *kin = "";
    for (size_t i = 0; self->chosen[i] != late->index; i++) {
        finding early = {self->chosen[i]};
        error clash = {0};
        union_report report = {0};
        bool found = !look_at(self, &early, &clash) &&
                     unite_schemas(&early.schema, &late->schema, known->run->pins, &report,
                                   &clash) == STATUS_UNFIT;
        field_release(&early.schema);
        if (!found)
            continue;
        other = known->listing.files[early.index].path;
        kin = kin_of(known, early.index);
        self->report = report;
        *err = clash;
        break;
    }
    error_hint(err, "No type holds both. Name one with --type COLUMN=TYPE, such as string.");
    return FAIL(err, STATUS_UNFIT, "it is %s in %.250s%s, but %s in %.250s%s",
                self->report.had.text, other, kin, self->report.met.text,
                known->listing.files[late->index].path, kin_of(known, late->index));
}

static status take_finding(surveyor *self, const finding *found, error *err) {
    catalog *known = self->known;
    known->provisional |= found->provisional;
    known->row_count = known->row_count == SIZE_UNKNOWN || found->row_count == SIZE_UNKNOWN
                           ? SIZE_UNKNOWN
                           : known->row_count + found->row_count;
    status result =
        unite_schemas(&known->stored, &found->schema, known->run->pins, &self->report, err);
    if (result != STATUS_UNFIT)
        return result;
    if (!known->provisional)
        return refuse_clash(self, found, err);
    known->undecided = true;
    *err = (error){0};
    return STATUS_OK;
}

static status survey_round(surveyor *self, size_t first, size_t count, error *err) {
    for (size_t i = 0; i < count; i++) {
        self->round[i] = (finding){self->chosen[first + i]};
        part_announce(self->known, self->round[i].index);
    }
    status result = workers_each(self->known->run->job->workers, count, look_task, self, err);
    for (size_t i = 0; i < count; i++) {
        if (!result)
            result = take_finding(self, &self->round[i], err);
        field_release(&self->round[i].schema);
    }
    return result;
}

static void choose_files(surveyor *self) {
    const catalog *known = self->known;
    bool met[LIMIT_FAMILIES] = {0};
    for (size_t i = 0; i < known->listing.count; i++) {
        const endpoint *family = catalog_kind(known, i)->family;
        if (known->listing.files[i].skipped || (family && met[family - known->families]))
            continue;
        if (family)
            met[family - known->families] = true;
        self->chosen[self->count++] = i;
    }
    /* A table without rows still has columns. */
    self->count = LARGER(self->count, 1);
}

status survey_files(catalog *known, options *dialect, bool *widened, error *err) {
    surveyor self = {known, dialect, memory_new(known->listing.count, sizeof(size_t))};
    if (!self.chosen)
        return FAIL_MEMORY(err);
    choose_files(&self);
    field_release(&known->stored);
    known->row_count = 0;
    known->provisional = known->undecided = false;
    status result = STATUS_OK;
    for (size_t done = 0, count; !result && done < self.count; done += count) {
        /* The first file shows how much room a schema takes. */
        size_t leaves = field_leaf_count(&known->stored);
        count = SMALLER(self.count - done,
                        done ? LARGER(SMALLER(16 * KIB / leaves, ROUND_FILES), 1) : 1);
        result = survey_round(&self, done, count, err);
    }
    memory_free(self.chosen);
    known->undecided |= known->mixed && known->provisional;
    if (known->mixed)
        fill_blank_types(&known->stored);
    *widened = self.report.widened;
    return result;
}
