/* From what pandas says of values to their types. */
#include "converters/hdf5/pandas.h"

#include "core/utf8.h"

#define ORDINAL_OF_1970 719163
#define LIMIT_ZONE_BYTES 100

static status set_zone(job *owner, field *type, const pickle_value *zone, error *err) {
    SCOPED_BUFFER text = {0};
    if (zone->kind == PICKLE_TEXT)
        buffer_append(&text, zone->text, zone->size);
    else if (!pickle_as_zone(zone, &text))
        text.size = 0;
    const char *name = buffer_text(&text);
    TRY(buffer_status(&text, err));
    /* dateutil's zones are named by the path of their file. */
    static const char *const leads[] = {"dateutil/", "zoneinfo/"};
    for (size_t i = 0; i < COUNT_OF(leads); i++)
        if (strstr(name, leads[i]))
            name = strstr(name, leads[i]) + strlen(leads[i]);
    if (!*name || text.size > LIMIT_ZONE_BYTES ||
        utf8_valid_size(text.data, text.size, owner->simd) < text.size) {
        job_note(owner, "a time zone has no name, so its times are given in UTC");
        name = "UTC";
    }
    return (type->zone = memory_copy_text(name)) ? STATUS_OK : FAIL_MEMORY(err);
}

static bool is_offset(const pickle_value *frequency, const char *name) {
    /* Python 2 pickled the class as the argument of a general function. */
    const pickle_value *class =
        pickle_made_by(frequency, "_reconstructor") ? pickle_argument(frequency, 0) : NULL;
    pickle_value object = {PICKLE_OBJECT, .items = (pickle_value **)&class};
    return pickle_made_by(class ? &object : frequency, name);
}

/* The month or weekday on which periods end. */
static int64_t anchor_of(const pickle_value *frequency, const char *key, int64_t otherwise) {
    const pickle_value *found = pickle_find(frequency->items[2], key);
    found = found ? found : pickle_argument(frequency, 2);
    return found && found->kind == PICKLE_INTEGER && found->integer >= 0 && found->integer <= 12
               ? (int64_t)found->integer
               : otherwise;
}

/* A period is read as its start. */
static status set_period(slot *stored, field *type, const pickle_value *frequency, error *err) {
    static const struct {
        const char *name;
        period_base base;
        int64_t step;
        type_id type;
        time_unit unit;
        const char *anchor;
    } known[] = {
        {"YearEnd", PERIOD_MONTHS, 12, TYPE_DATE, .anchor = "month"},
        {"QuarterEnd", PERIOD_MONTHS, 3, TYPE_DATE, .anchor = "startingMonth"},
        {"MonthEnd", PERIOD_MONTHS, 1, TYPE_DATE},
        {"Week", PERIOD_UNITS, 7, TYPE_DATE, .anchor = "weekday"},
        {"BusinessDay", PERIOD_WEEKDAYS, 1, TYPE_DATE},
        {"Day", PERIOD_UNITS, 1, TYPE_DATE},
        {"Hour", PERIOD_UNITS, 3600, TYPE_TIMESTAMP},
        {"Minute", PERIOD_UNITS, 60, TYPE_TIMESTAMP},
        {"Second", PERIOD_UNITS, 1, TYPE_TIMESTAMP},
        {"Milli", PERIOD_UNITS, 1, TYPE_TIMESTAMP, UNIT_MILLISECOND},
        {"Micro", PERIOD_UNITS, 1, TYPE_TIMESTAMP, UNIT_MICROSECOND},
        {"Nano", PERIOD_UNITS, 1, TYPE_TIMESTAMP, UNIT_NANOSECOND},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (!is_offset(frequency, known[i].name))
            continue;
        stored->base = known[i].base;
        stored->step = known[i].step;
        stored->nulls = NULLS_NAT;
        if (known[i].anchor && stored->base == PERIOD_MONTHS)
            stored->shift = anchor_of(frequency, known[i].anchor, 12) - 12;
        else if (known[i]
                     .anchor) /* week 1 has the first Sunday of 1970 as its end, or follows it */
            stored->shift = (anchor_of(frequency, known[i].anchor, 6) + 1) % 7 - 10;
        type->type = known[i].type;
        type->unit = known[i].unit;
        return STATUS_OK;
    }
    return FAIL(err, STATUS_DATA, "periods of this frequency are not supported");
}

static status set_types(table *self, const member *block, const field *type, error *err) {
    for (size_t i = 0; i < block->count; i++)
        TRY(field_set_type(&self->schema.children[block->first_column + i], type, err));
    return STATUS_OK;
}

status pandas_apply_traits(table *self, member *block, const pandas_traits *traits, error *err) {
    RELEASED_BY(field_release) field type = {0};
    slot *stored = &block->slot;
    if (stored->kind == SLOT_FLOAT)
        stored->nulls = NULLS_NAN;
    if (stored->kind == SLOT_TEXT) {
        stored->nulls = NULLS_TEXT;
        stored->padding = H5T_STR_NULLPAD;
    }
    if (stored->kind != SLOT_INTEGER || stored->labels)
        return STATUS_OK;
    if (slot_take_numpy_time(stored, traits->dtype, &type)) {
        if (type.type == TYPE_TIMESTAMP && traits->zone && traits->zone->kind != PICKLE_NONE)
            TRY(set_zone(self->file->job, &type, traits->zone, err));
    } else if (traits->period && traits->period->kind != PICKLE_NONE) {
        TRY(set_period(stored, &type, traits->period, err));
    } else if (!strcmp(traits->dtype, "date")) {
        stored->base = PERIOD_UNITS;
        stored->step = 1;
        stored->shift = -ORDINAL_OF_1970;
        type.type = TYPE_DATE;
    } else if (!strcmp(traits->dtype, "bool")) {
        stored->kind = SLOT_BOOL;
        type.type = TYPE_BOOL;
    }
    return type.type ? set_types(self, block, &type, err) : STATUS_OK;
}

status pandas_apply_labels(table *self, member *block, labels *meanings, error *err) {
    labels_free(block->slot.labels);
    block->slot.labels = meanings;
    block->slot.nulls = NULLS_NEGATIVE;
    if (block->slot.kind != SLOT_INTEGER)
        return FAIL(err, STATUS_DATA, "the codes of categories are not integers");
    return set_types(self, block, &meanings->type, err);
}

static status spell_part(const job *owner, const pickle_value *label, buffer *to, error *err) {
    RELEASED_BY(labels_release) labels *one = NULL;
    if (label->kind == PICKLE_TEXT || label->kind == PICKLE_BYTES) {
        buffer_append(to, label->text, label->size);
        return buffer_status(to, err);
    }
    TRY(labels_of_pickles(owner, &label, 1, 1, &one, err));
    return label_spell(&one->values, owner, 0, to, err);
}

status pandas_spell_label(const job *owner, const pickle_value *label, buffer *to, error *err) {
    if (!label || label->kind != PICKLE_LIST)
        return label ? spell_part(owner, label, to, err) : STATUS_OK;
    for (size_t i = 0; i < label->size; i++) {
        buffer_append(to, ".", i > 0);
        TRY(spell_part(owner, label->items[i], to, err));
    }
    return STATUS_OK;
}
