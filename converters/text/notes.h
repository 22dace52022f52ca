/* What the user is told about the columns of plain text. */
#ifndef INTO_CONVERTERS_TEXT_NOTES_H
#define INTO_CONVERTERS_TEXT_NOTES_H

#include "converters/text/profile.h"

/* Notes the words that are read as null, and the columns that stay text for being ambiguous. */
void note_evidence(job *owner, const profile *root, const field *schema);
/* Notes the columns that are text although they have numbers, times or booleans. */
void note_mixed_columns(job *owner, const profile *root);
/* Adds the spellings that are not the plain ones, as the options that would give them. */
MUST_USE status describe_spellings(const profile *root, const field *schema, options *out,
                                   error *err);

#endif
