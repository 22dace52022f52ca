/* Reads TZif files, as RFC 8536 describes them: a table of changes, and a rule for the years after.
 */
#include "rules/expression/zone.h"

#include <stdlib.h>

#include "core/input.h"
#include "core/moment.h"

#define ZONE_FOLDER "/usr/share/zoneinfo/"
#define LIMIT_FILE_BYTES (64 * KIB)
#define HEADER_BYTES 44

/* Such as 02:00 on the last Sunday of March. */
typedef struct yearly_change {
    int month;
    int week;
    int weekday; /* from Sunday */
    int32_t seconds;
} yearly_change;

struct zone {
    buffer file;
    size_t change_count;
    const char *changes;     /* big-endian int64 */
    const uint8_t *leads_to; /* for each change, its period */
    zone_period periods[256];
    bool has_rule;
    bool has_summer;
    zone_period seasons[2]; /* standard and summer */
    yearly_change ends[2];  /* of each season */
};

/* Reads `[+-]hh[:mm[:ss]]`. */
static bool take_seconds(const char **at, int32_t *out) {
    int sign = **at == '-' ? -1 : 1;
    *at += **at == '-' || **at == '+';
    *out = 0;
    for (int32_t step = 3600; step; step /= 60) {
        char *end;
        long count = is_digit(**at) ? strtol(*at, &end, 10) : 999;
        if (count > 167)
            return false;
        *out += sign * (int32_t)count * step;
        *at = end + (*end == ':');
        if (*end != ':')
            break;
    }
    return true;
}

static void take_name(const char **at, zone_period *out) {
    bool is_quoted = **at == '<';
    *at += is_quoted;
    size_t size = strcspn(*at, is_quoted ? ">" : "0123456789+-,\n");
    memcpy(out->name, *at, SMALLER(size, sizeof out->name - 1));
    *at += size + ((*at)[size] == '>');
}

/* Reads `,Mm.w.d[/time]`, the one form that the database uses. */
static bool take_change(const char **at, yearly_change *out) {
    char *end;
    long month = strncmp(*at, ",M", 2) ? 0 : strtol(*at + 2, &end, 10);
    if (month < 1 || month > 12 || end[0] != '.' || !is_digit(end[1]) || end[2] != '.' ||
        !is_digit(end[3]))
        return false;
    *out = (yearly_change){(int)month, end[1] - '0', end[3] - '0', 2 * 3600};
    *at = end + 4 + (end[4] == '/');
    return end[4] != '/' || take_seconds(at, &out->seconds);
}

/* Reads a rule such as `CET-1CEST,M3.5.0,M10.5.0/3`, whose offsets count westward. */
static bool read_rule(zone *self, const char *at) {
    int32_t west = 0;
    for (size_t i = 0; i < 2 && *at && *at != '\n'; i++) {
        take_name(&at, &self->seasons[i]);
        if (i && *at == ',')
            west -= 3600;
        else if (!take_seconds(&at, &west))
            return false;
        self->seasons[i].offset_seconds = -west;
        self->has_rule = true;
        self->has_summer = i;
    }
    return !self->has_summer ||
           (take_change(&at, &self->ends[0]) && take_change(&at, &self->ends[1]));
}

static size_t count_at(const char *header, size_t index) {
    return __builtin_bswap32(load_32(header + 20 + 4 * index));
}

/* The size of a header with its tables; 0 if they are not all there. */
static size_t block_size(const char *header, size_t size, size_t time_bytes) {
    if (size < HEADER_BYTES || memcmp(header, "TZif", 4) != 0)
        return 0;
    size_t total = HEADER_BYTES + count_at(header, 0) + count_at(header, 1) +
                   count_at(header, 2) * (time_bytes + 4) + count_at(header, 3) * (time_bytes + 1) +
                   count_at(header, 4) * 6 + count_at(header, 5);
    return total < size ? total : 0;
}

static bool read_tables(zone *self) {
    const char *data = buffer_text(&self->file);
    size_t old_size = block_size(data, self->file.size, 4);
    const char *header = data + old_size;
    size_t size = old_size ? block_size(header, self->file.size - old_size, 8) : 0;
    if (!size || count_at(header, 4) > COUNT_OF(self->periods))
        return false;
    self->change_count = count_at(header, 3);
    self->changes = header + HEADER_BYTES;
    self->leads_to = (const uint8_t *)self->changes + 8 * self->change_count;
    const char *record = (const char *)self->leads_to + self->change_count;
    const char *names = record + 6 * count_at(header, 4);
    for (zone_period *each = self->periods; record < names; record += 6, each++) {
        each->offset_seconds = (int32_t)__builtin_bswap32(load_32(record));
        if ((uint8_t)record[5] >= count_at(header, 5))
            return false;
        strncpy(each->name, names + (uint8_t)record[5], sizeof each->name - 1);
    }
    return read_rule(self, header + size + 1);
}

/* The database is the system's, so it is read whatever the job's root. */
static status read_file(zone *self, const char *name, error *err) {
    char *path = memory_format(ZONE_FOLDER "%s", name);
    input *file = NULL;
    status result = path && buffer_reserve(&self->file, LIMIT_FILE_BYTES)
                        ? input_open_path(&(job){.root = ROOT_ANYWHERE}, path, &file, err)
                        : FAIL_MEMORY(err);
    if (!result)
        result = input_read(file, 0, self->file.data, LIMIT_FILE_BYTES, &self->file.size, err);
    if (file)
        input_close(file);
    memory_free(path);
    return result;
}

status zone_load(const char *name, zone **out, error *err) {
    zone *self = *out = memory_new(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(err);
    const char *at = name;
    if (!strcmp(name, "UTC") ||
        ((*at == '+' || *at == '-') && take_seconds(&at, &self->periods->offset_seconds) && !*at)) {
        strncpy(self->periods->name, name, sizeof self->periods->name - 1);
        return STATUS_OK;
    }
    /* Without a dot, a name cannot lead out of the folder. */
    status result = strchr(name, '.') ? STATUS_MISSING : read_file(self, name, err);
    if (result == STATUS_LIMIT || (!result && read_tables(self)))
        return result;
    *err = (error){0};
    error_hint(err, "Zones have names such as Europe/Oslo, and come with the package tzdata.");
    return FAIL(err, STATUS_UNFIT, "the time zone '%s' is unknown",
                excerpt_of(name, strlen(name)).text);
}

void zone_free(zone *self) {
    if (self)
        buffer_release(&self->file);
    memory_free(self);
}

static int64_t season_end(const zone *self, size_t season, int64_t year) {
    const yearly_change *change = &self->ends[season];
    int64_t first = days_of_date((civil_date){year, change->month, 1});
    int64_t day;
    floor_divide(change->weekday - (first + 4), 7, &day);
    day += 7 * (int64_t)(change->week - 1);
    day -= date_of_days(first + day).month == change->month ? 0 : 7;
    return (first + day) * SECONDS_PER_DAY + change->seconds - self->seasons[season].offset_seconds;
}

const zone_period *zone_at(const zone *self, int64_t utc_seconds) {
    size_t passed = 0;
    for (size_t end = self->change_count; passed < end;) {
        size_t middle = (passed + end) / 2;
        if ((int64_t)__builtin_bswap64(load_64(self->changes + 8 * middle)) <= utc_seconds)
            passed = middle + 1;
        else
            end = middle;
    }
    if (passed < self->change_count || !self->has_rule)
        return &self->periods[passed ? self->leads_to[passed - 1] : 0];
    if (!self->has_summer)
        return self->seasons;
    int64_t year = date_of_days(floor_divide(utc_seconds + self->seasons->offset_seconds,
                                             SECONDS_PER_DAY, &(int64_t){0}))
                       .year;
    int64_t start = season_end(self, 0, year);
    int64_t end = season_end(self, 1, year);
    return &self->seasons[start < end ? utc_seconds >= start && utc_seconds < end
                                      : utc_seconds >= start || utc_seconds < end];
}

int64_t zone_to_utc(const zone *self, int64_t local_seconds, int32_t preferred) {
    int32_t before = zone_at(self, local_seconds - SECONDS_PER_DAY)->offset_seconds;
    const int32_t offsets[] = {preferred, before,
                               zone_at(self, local_seconds + SECONDS_PER_DAY)->offset_seconds};
    for (size_t i = 0; i < COUNT_OF(offsets); i++)
        if (zone_at(self, local_seconds - offsets[i])->offset_seconds == offsets[i])
            return local_seconds - offsets[i];
    return local_seconds - before;
}
