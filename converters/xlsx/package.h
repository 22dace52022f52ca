/* Writes a workbook again, with changes to a few parts. The others are copied as they are packed.
 */
#ifndef INTO_CONVERTERS_XLSX_PACKAGE_H
#define INTO_CONVERTERS_XLSX_PACKAGE_H

#include "converters/xlsx/workbook.h"

#define LIMIT_CHANGED_PARTS 10

/* The bytes of `source`, with some stretches replaced. */
typedef struct changed_part {
    char *name;
    const zip_directory *archive;
    const zip_member *source; /* NULL drops the part */
    buffer splices;
    buffer texts;
} changed_part;

/* Zeroed is ready. */
typedef struct package {
    changed_part parts[LIMIT_CHANGED_PARTS];
    size_t count;
    status (*write_rows)(void *context, output *to, error *err);
    void *context;
} package;

/* Adds a part, or takes the place of the one of that name. */
changed_part *package_change(package *self, xml_span name, const zip_directory *archive,
                             const zip_member *source);
/* Replaces the bytes from `start` to `end`. What is appended to `texts` until the next call is the
 * replacement. Stretches may come in any order, but must not overlap. */
void part_splice(changed_part *self, uint64_t start, uint64_t end);
/* The package's `write_rows` goes on from here, and then come more texts. */
void part_splice_rows(changed_part *self);
MUST_USE status package_write(package *self, const workbook *base, const writing *context,
                              error *err);
void package_release(package *self);

static inline xml_span member_name(const zip_member *self) {
    return (xml_span){self->name, self->name_bytes};
}

#endif
